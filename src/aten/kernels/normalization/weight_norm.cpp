// weight_norm and renorm, which rescale slices by their vector norms.
#include <ATen/OpMathType.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/renorm_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using ops::ElementwiseOp;
using TwoTensors = std::tuple<Tensor, Tensor>;

// The norm of each slice along `dim`, unrounded, with sizes that broadcast against `self`.
Tensor norms_of_slices(const Tensor& self, const at::Scalar& power, int64_t dim) {
  at::DimVector others{self.dim()};  // naming none would mean all
  for (int64_t other = 0; other < self.dim(); ++other) {
    if (other != c10::maybe_wrap_dim(dim, self.dim())) others.push_back(other);
  }
  return at::linalg_vector_norm(self.unsqueeze(-1), power, others, /*keepdim=*/true,
                                at::toOpMathType(self.scalar_type()))
      .squeeze(-1);
}

void renorm(const Tensor& self, const at::Scalar& power, int64_t dim, const at::Scalar& limit,
            const Tensor& out) {
  if (self.numel() == 0) return;
  const Tensor norms = norms_of_slices(self, power, dim);
  static const Elementwise cap_norm("cap_norm");
  cap_norm.into(out, at::toOpMathType(self.scalar_type()), self, norms, limit);
}

constexpr ElementwiseOp kWeightNorm{"weight_norm", 3, "a * math_divide(b, c)",
                                    ElementwiseOp::kReal};

// Its inputs are the gradient, the direction, the magnitude, the norm and the gradient of the
// magnitude.
constexpr ElementwiseOp kWeightNormBackward{"weight_norm_backward", 5,
                                            "(a - b * math_divide(e, d)) * math_divide(c, d)",
                                            ElementwiseOp::kReal};

// Shapes `per_slice`, which has an element for each slice of `whole` along `dim`, to broadcast with
// it.
Tensor along(const Tensor& per_slice, const Tensor& whole, int64_t dim) {
  at::DimVector sizes(whole.dim(), 1);
  sizes[c10::maybe_wrap_dim(dim, whole.dim(), /*wrap_scalar=*/false)] = whole.size(dim);
  return per_slice.reshape(sizes);
}

TwoTensors weight_norm(const Tensor& direction, const Tensor& magnitude, int64_t dim) {
  const Tensor norms = norms_of_slices(direction, 2, dim);
  Tensor out = empty(direction.sizes(), direction.options());
  Elementwise(kWeightNorm)
      .into(out, norms.scalar_type(), direction, along(magnitude, direction, dim), norms);
  return {std::move(out), norms.reshape(magnitude.sizes())};
}

TwoTensors weight_norm_backward(const Tensor& gradient, const Tensor& direction,
                                const Tensor& magnitude, const Tensor& saved_norms, int64_t dim) {
  const Tensor norms = along(saved_norms, direction, dim);
  const Tensor of_magnitude =
      gradient.to(norms.scalar_type()).mul(direction).sum_to_size(norms.sizes()).div(norms);
  Tensor of_direction = empty(direction.sizes(), direction.options());
  Elementwise(kWeightNormBackward)
      .into(of_direction, norms.scalar_type(), gradient, direction,
            along(magnitude, direction, dim), norms, of_magnitude);
  return {std::move(of_direction),
          of_magnitude.reshape(magnitude.sizes()).to(magnitude.scalar_type())};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<at::meta::structured_renorm>(library, PLAIN_FORMS(renorm), renorm);
  add_kernel(library, "_weight_norm_interface", weight_norm);
  add_kernel(library, "_weight_norm_interface_backward", weight_norm_backward);
}

}  // namespace pumice::aten
