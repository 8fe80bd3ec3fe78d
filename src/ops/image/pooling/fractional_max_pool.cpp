#include "ops/core/separable_filter/separable.h"
#include "ops/image/pooling/pooling.h"

namespace pumice::ops {

void fractional_max_pool(Device& device, const View& in, const Dims& window, const View& samples,
                         const View& out, const View& indices) {
  using namespace separable;
  if (!is_float(in.dtype)) fail<Unsupported>("this pooling has no kernel for ", name_of(in.dtype));
  const View src = width_first(in);
  const View dst = width_first(out);
  Dims kernel_size = window.reversed();
  if (kernel_size.size() == 2) kernel_size.push_back(1);
  const auto step_along = [&](int axis) -> double {
    const int64_t last_start = src.sizes[axis] - kernel_size[axis];
    const int64_t steps = std::max<int64_t>(dst.sizes[axis] - 1, 1);
    if (in.dtype == DType::kFloat64)
      return static_cast<double>(last_start) / static_cast<double>(steps);
    return static_cast<float>(last_start) / static_cast<float>(steps);
  };
  Launch(device, "ops/image/pooling/fractional_max_pool.comp")
      .label("fractional_max_pool")
      .compute_in(in.dtype)
      .define("RANK", window.size())
      .read("src", src)
      .read("samples", samples)
      .write("dst", dst)
      .write("indices", indices)
      .set_value("step_x", step_along(kX))
      .set_value("step_y", step_along(kY))
      .set_value("step_z", step_along(kZ))
      .set_indices("window", kernel_size)
      .set_indices("src_sizes", src.sizes)
      .set_indices("src_strides", src.strides)
      .set_indices("dst_strides", dst.strides)
      .set_indices("indices_strides", width_first(indices).strides)
      .set_indices("sample_strides", samples.strides)
      .set_divisors("dst_sizes", dst.sizes)
      .arithmetic(dst.count() * kernel_size.product())
      .run_threads(dst.count());
}

}  // namespace pumice::ops
