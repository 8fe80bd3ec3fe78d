#include "ops/data_movement/padding/padding.h"

#include "ops/core/separable_filter/separable.h"

namespace pumice::ops {
namespace {

void run(Device& device, gpu::Name shader, gpu::Name label, const View& src, const Padding& padding,
         const View& dst) {
  if (dst.count() == 0) return;
  const int rank = padding.before.size();
  Dims before = padding.before.reversed();
  while (before.size() < 3) before.push_back(0);
  Launch launch(device, shader);
  launch.label(label)
      .allow_complex()
      .compute_in(dst.dtype)
      .define("REFLECTS", padding.reflects)
      .set_ints("before", before);
  separable::run(launch, separable::width_first(src), separable::width_first(dst),
                 {.is_filtered = {true, rank > 1, rank > 2}});
}

void check_padding(const View& input, const Padding& padding, const View& out) {
  const int axes = padding.before.size();
  expect(is_resized(input, out, axes) && input.rank() == axes + 2,
         "padding's result does not match its input");
  for (int axis = 0; padding.reflects && axis < axes; ++axis) {
    const int64_t size = input.sizes[2 + axis];
    const int64_t after = out.sizes[2 + axis] - size - padding.before[axis];
    expect(std::max(padding.before[axis], after) < size, "a reflection is longer than its input");
  }
}

}  // namespace

void pad(Device& device, const View& input, const Padding& padding, const View& out) {
  if (out.count() == 0) return;
  check_padding(input, padding, out);
  if (out.dtype == DType::kComplex128) {
    pad(device, input.real_part(), padding, out.real_part());
    return pad(device, input.imaginary_part(), padding, out.imaginary_part());
  }
  const DType bits = bits_of(input.dtype);
  run(device, "ops/data_movement/padding/pad.comp", "pad", input.as(bits), padding, out.as(bits));
}

void pad_backward(Device& device, const View& grad_out, const Padding& padding,
                  const View& grad_in) {
  run(device, "ops/data_movement/padding/pad_backward.comp", "pad_gradient", grad_out, padding,
      grad_in);
}

}  // namespace pumice::ops
