// _scaled_mm, and _scaled_mm_v2, which is behind F.scaled_mm.
#include "ops/quantized/scaled_matmul.h"

#include <ATen/BlasBackend.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_scaled_mm_v2_ops.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"

namespace pumice::aten {
namespace {

// A kernel must have its schema's C++ types, and PyTorch 2.14 changed this one.
using Scales = c10::guts::typelist::element_t<
    2, c10::guts::function_traits<at::_ops::_scaled_mm_v2::schema>::parameter_types>;
using OptionalType = std::optional<at::ScalarType>;

Tensor scaled_mm(const Tensor& a, const Tensor& b, const Tensor& scale_a, const Tensor& scale_b,
                 const OptionalTensor& bias, const OptionalTensor& scale_result,
                 OptionalType out_dtype, bool /*use_fast_accum*/) {
  const ops::ScaledMatmul product{view_of(a),       view_of(b),    view_of(scale_a),
                                  view_of(scale_b), view_of(bias), view_of(scale_result)};
  const ops::Dims sizes = ops::scaled_matmul_sizes(product);
  Tensor out =
      empty({sizes.begin(), sizes.end()}, a.options().dtype(out_dtype.value_or(a.scalar_type())));
  ops::scaled_matmul(gpu_of(out), product, view_of(out));
  return out;
}

Tensor only_scale(const at::ITensorListRef& scales, IntArrayRef recipes) {
  using enum at::blas::ScalingType;
  const auto is = [&](at::blas::ScalingType type) {
    return scales.size() == 1 && recipes.size() == 1 && recipes[0] == static_cast<int64_t>(type);
  };
  TORCH_CHECK_NOT_IMPLEMENTED(is(TensorWise) || is(RowWise),
                              "scaled_mm takes only TensorWise and RowWise scales on this device");
  TORCH_CHECK_VALUE(is(RowWise) || scales.front().numel() == 1,
                    "a TensorWise scale must have one element, not ", scales.front().numel());
  return scales.front();
}

// Only the scales of blocks can be swizzled.
Tensor scaled_mm_v2(const Tensor& a, const Tensor& b, Scales scale_a, IntArrayRef recipe_a,
                    IntArrayRef /*swizzle_a*/, Scales scale_b, IntArrayRef recipe_b,
                    IntArrayRef /*swizzle_b*/, const OptionalTensor& bias, OptionalType out_dtype,
                    IntArrayRef contraction_dim, bool use_fast_accum) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      contraction_dim.empty() || contraction_dim.equals({1, 0}),
      "scaled_mm takes no other contraction_dim than (1, 0) on this device");
  return scaled_mm(a, b, only_scale(scale_a, recipe_a), only_scale(scale_b, recipe_b), bias,
                   std::nullopt, out_dtype, use_fast_accum);
}

// The out= form of either.
template <class... Arguments>
auto writing_out(Tensor (*multiply)(Arguments...)) {
  return [=](Arguments... arguments, Tensor& out) -> Tensor& {
    const Tensor result = multiply(arguments...);
    prepare_out(out, result.sizes(), {}, result.options());
    return out.copy_(result);
  };
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_scaled_mm", scaled_mm);
  add_kernel(library, "_scaled_mm.out", writing_out(scaled_mm));
  add_kernel(library, "_scaled_mm_v2", scaled_mm_v2);
  add_kernel(library, "_scaled_mm_v2.out", writing_out(scaled_mm_v2));
}

}  // namespace pumice::aten
