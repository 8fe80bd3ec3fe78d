#include "ops/convolution/cells.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

Dims for_three_axes(Dims values, int64_t missing) {
  while (values.size() < 3) values.insert(0, missing);
  return values;
}

}  // namespace

View as_volume(View view) {
  while (view.rank() < 5) view = view.unsqueezed(2);
  return view;
}

Cells::Cells(const Convolution& convolution)
    : is_transposed(convolution.is_transposed),
      window(for_three_axes(convolution.weight.sizes.from(2), 1)),
      dilation(for_three_axes(convolution.dilation, 1)) {
  const Dims strides = for_three_axes(convolution.stride, 1);
  const Dims padding = for_three_axes(convolution.padding, 0);
  for (const Axis axis : {kDepth, kRows, kColumns}) {
    const int64_t stride = strides[axis];
    const int64_t overhang = (window[axis] - 1) * dilation[axis] - padding[axis];
    outputs.push_back(is_transposed ? stride : 1);
    step.push_back(is_transposed ? 1 : stride);
    skew.push_back(is_transposed ? (overhang % stride + stride) % stride : 0);
    origin.push_back(is_transposed ? (skew[axis] - overhang) / stride : -padding[axis]);
  }
}

int64_t Cells::span(Axis axis, int64_t cells) const {
  const int64_t reach = (window[axis] - 1) * dilation[axis] - skew[axis];
  return (cells - 1) * step[axis] + divide_up(reach, outputs[axis]) + 1;
}

Dims Cells::count_in(const View& out) const {
  Dims counts = out.sizes.from(2);
  for (const Axis axis : {kDepth, kRows, kColumns})
    counts[axis] = divide_up(counts[axis], outputs[axis]);
  return counts;
}

void Cells::bind(Launch& launch) const {
  launch.define("IS_TRANSPOSED", is_transposed)
      .define_list("WINDOW_SIZES", window)
      .define_list("WINDOW_DILATIONS", dilation)
      .define_list("CELL_SIZES", outputs)
      .define_list("CELL_STEPS", step)
      .define_list("CELL_SKEWS", skew)
      .set_ints("origin", origin);
}

}  // namespace pumice::ops
