#include "ops/sparse/indices.h"

#include "ops/elementwise/elementwise.h"

namespace pumice::ops {

void flatten_indices(Device& device, const View& indices, const Dims& sizes, const View& keys) {
  expect(indices.sizes == Dims{sizes.size(), keys.count()},
         "a sparse tensor needs an index for each sparse dimension of each entry");
  if (sizes.empty()) return fill(device, keys, 0);
  Launch(device, "ops/sparse/flatten_indices.comp")
      .may_report(kBadSparseIndex)
      .read("indices", indices)
      .write("keys", keys)
      .set_indices("strides", indices.strides)
      .set_indices("sizes", sizes)
      .set_index("entries", keys.count())
      .run_threads(keys.count());
}

void check_offsets(Device& device, const View& offsets, int64_t entries) {
  Launch(device, "ops/sparse/check_offsets.comp")
      .may_report(
          "a sparse tensor's compressed indices must rise from 0 to its {limit} entries, but "
          "{value} is out of order")
      .read("offsets", offsets)
      .set_indices("strides", offsets.strides)
      .set_divisor("width", offsets.sizes[1])
      .set_index("entries", entries)
      .set_index("count", offsets.count())
      .run_threads(offsets.count());
}

}  // namespace pumice::ops
