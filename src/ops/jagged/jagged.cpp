#include "ops/jagged/jagged.h"

#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

constexpr int64_t kRowsPerThread = 8;

void copy_sequences(Device& device, const View& values, const View& offsets, const View& padded,
                    bool is_to_padded) {
  expect(values.rank() == 2 && padded.rank() == 3 && values.sizes[1] == padded.sizes[2] &&
             offsets.sizes == Dims{padded.sizes[0] + 1} && values.dtype == padded.dtype,
         "a jagged tensor needs an offset for each sequence of the padded one, and one more");
  expect(offsets.dtype == DType::kInt64 || offsets.dtype == DType::kInt32,
         "a jagged tensor's offsets must be int32 or int64");
  const Dims loops{padded.sizes[2], divide_up(padded.sizes[1], kRowsPerThread), padded.sizes[0]};
  Launch(device, "ops/jagged/jagged.comp")
      .allow_complex()
      .label(is_to_padded ? gpu::Name("jagged_to_padded") : gpu::Name("padded_to_jagged"))
      .define("IS_TO_PADDED", is_to_padded)
      .define("ROWS_PER_THREAD", kRowsPerThread)
      .may_report("an offset of {value} is out of order, or does not fit {limit} rows")
      .read("bounds", offsets)
      .read("src", (is_to_padded ? values : padded).as_bits())
      .write("dst", (is_to_padded ? padded : values).as_bits())
      .set_index("bound_stride", offsets.strides[0])
      .set_index("elements", values.sizes[0])
      .set_index("max_length", padded.sizes[1])
      .set_indices("value_strides", values.strides)
      .set_indices("padded_strides", padded.strides)
      .set_divisors("loops", loops)
      .run_threads(loops.product());
}

}  // namespace

void jagged_to_padded(Device& device, const View& values, const View& offsets, Scalar padding,
                      const View& padded) {
  fill(device, padded, padding);
  copy_sequences(device, values, offsets, padded, true);
}

void padded_to_jagged(Device& device, const View& padded, const View& offsets, const View& values) {
  fill(device, values, 0);
  copy_sequences(device, values, offsets, padded, false);
}

}  // namespace pumice::ops
