#include "ops/image/rotated_iou/rotated_iou.h"

namespace pumice::ops {

void rotated_iou(Device& device, const View& first, const View& second, const View& out) {
  constexpr int64_t kOperationsPerPair = 400;
  expect(out.rank() == 2 && first.sizes == Dims{out.sizes[0], 5} &&
             second.sizes == Dims{out.sizes[1], 5},
         "rotated IoU needs five numbers for each box");
  Launch(device, "ops/image/rotated_iou/rotated_iou.comp")
      .compute_in(first.dtype)
      .read("first", first)
      .read("second", second)
      .write("dst", out)
      .set_indices("first_strides", first.strides)
      .set_indices("second_strides", second.strides)
      .set_indices("dst_strides", out.strides)
      .set_index("rows", out.sizes[0])
      .set_divisor("columns", out.sizes[1])
      .arithmetic(out.count() * kOperationsPerPair)
      .run_threads(out.count());
}

}  // namespace pumice::ops
