// Pointwise losses (MSE, smooth L1, Huber, binary cross entropy) and their gradients.
#include <ATen/OpMathType.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/result_type.h>
#include <ATen/ops/sum.h>

#include "aten/core/iterator.h"
#include "aten/core/optional_tensor.h"
#include "aten/core/structured.h"
#include "ops/core/assertion/assertion.h"

namespace pumice::aten {
namespace {

// In all that follows, an undefined `out` is allocated.

template <class... Parameters>
Tensor loss(const Elementwise& op, const Tensor& out, const Tensor& self, const Tensor& target,
            int64_t reduction, const Parameters&... parameters) {
  if (reduction == at::Reduction::None) {
    const auto iterator = at::TensorIterator::borrowing_binary_op(out, self, target);
    op.into(iterator.output(), iterator.common_dtype(), self, target, parameters...);
    return iterator.output();
  }
  TORCH_CHECK(reduction == at::Reduction::Mean || reduction == at::Reduction::Sum, reduction,
              " is not a valid value for reduction");
  // The terms of a 16-bit loss stay in float32, where they neither round nor overflow.
  const at::ScalarType dtype = at::result_type(self, target);
  const Tensor unallocated;
  const at::TensorIterator iterator = at::TensorIteratorConfig()
                                          .check_all_same_dtype(false)
                                          .allow_cpu_scalars(true)
                                          .declare_static_dtype(at::toOpMathType(dtype))
                                          .add_output(unallocated)
                                          .add_const_input(self)
                                          .add_const_input(target)
                                          .build();
  const Tensor& terms = iterator.output();
  op.into(terms, terms.scalar_type(), self, target, parameters...);
  const Tensor total = reduction == at::Reduction::Mean ? at::mean(terms) : at::sum(terms);
  if (!out.defined()) return total.to(dtype);
  prepare_out(out, {}, {}, total.options().dtype(dtype));
  return out.copy_(total);
}

// The operands of `op` are the gradient, the input, the target, the weight of a term in the
// reduction, and then the parameters.
template <class... Parameters>
Tensor loss_backward(const Elementwise& op, const Tensor& out, const Tensor& gradient,
                     const Tensor& self, const Tensor& target, int64_t reduction,
                     const Parameters&... parameters) {
  const at::TensorIterator iterator = at::TensorIteratorConfig()
                                          .promote_inputs_to_common_dtype(true)
                                          .enforce_safe_casting_to_output(true)
                                          .allow_cpu_scalars(true)
                                          .add_output(out)
                                          .add_const_input(self)
                                          .add_const_input(target)
                                          .add_const_input(gradient)
                                          .build();
  const double term_weight =
      reduction == at::Reduction::Mean ? 1 / static_cast<double>(self.numel()) : 1;
  op.into(iterator.output(), iterator.common_dtype(), gradient, self, target,
          at::Scalar(term_weight), parameters...);
  return iterator.output();
}

Tensor mse(const Tensor& out, const Tensor& self, const Tensor& target, int64_t reduction) {
  static const Elementwise op("mse_loss");
  return loss(op, out, self, target, reduction);
}

Tensor mse_backward(const Tensor& out, const Tensor& gradient, const Tensor& self,
                    const Tensor& target, int64_t reduction) {
  static const Elementwise op("mse_loss_backward");
  return loss_backward(op, out, gradient, self, target, reduction);
}

Tensor smooth_l1(const Tensor& out, const Tensor& self, const Tensor& target, int64_t reduction,
                 double beta) {
  static const Elementwise op("smooth_l1_loss");
  TORCH_CHECK(beta >= 0, "smooth_l1_loss does not support negative values for beta.");
  return loss(op, out, self, target, reduction, at::Scalar(beta));
}

Tensor smooth_l1_backward(const Tensor& out, const Tensor& gradient, const Tensor& self,
                          const Tensor& target, int64_t reduction, double beta) {
  static const Elementwise op("smooth_l1_loss_backward");
  return loss_backward(op, out, gradient, self, target, reduction, at::Scalar(beta));
}

Tensor huber(const Tensor& out, const Tensor& self, const Tensor& target, int64_t reduction,
             double delta) {
  static const Elementwise op("huber_loss");
  TORCH_CHECK(delta > 0, "huber_loss does not support non-positive values for delta.");
  return loss(op, out, self, target, reduction, at::Scalar(delta));
}

Tensor huber_backward(const Tensor& out, const Tensor& gradient, const Tensor& self,
                      const Tensor& target, int64_t reduction, double delta) {
  static const Elementwise op("huber_loss_backward");
  return loss_backward(op, out, gradient, self, target, reduction, at::Scalar(delta));
}

// PyTorch lets the target differ from the input by dimensions of size 1.
Tensor target_like(const Tensor& self, const Tensor& target) {
  TORCH_CHECK(target.dtype() == self.dtype(), "Found dtype ", target.scalar_type(),
              " but expected ", self.scalar_type());
  if (target.sizes() == self.sizes()) return target;
  return target.squeeze().expand(self.squeeze().sizes()).view(self.sizes());
}

Tensor weight_like(const Tensor& self, const OptionalTensor& weight) {
  if (!weight || !weight->defined()) return c10::scalar_to_tensor(1);
  return weight->dim() == 0 ? *weight : weight->expand(self.sizes());
}

Tensor binary_cross_entropy(const Tensor& out, const Tensor& self, const Tensor& target,
                            const OptionalTensor& weight, int64_t reduction) {
  static const Elementwise op("binary_cross_entropy");
  const Tensor labels = target_like(self, target);
  constexpr gpu::Name kIsProbability = "x >= 0 && x <= 1";
  ops::assert_each(gpu_of(self), view_of(self), kIsProbability,
                   "all elements of input should be between 0 and 1");
  ops::assert_each(gpu_of(self), view_of(labels), kIsProbability,
                   "all elements of target should be between 0 and 1");
  return loss(op, out, self, labels, reduction, weight_like(self, weight));
}

Tensor binary_cross_entropy_backward(const Tensor& out, const Tensor& gradient, const Tensor& self,
                                     const Tensor& target, const OptionalTensor& weight,
                                     int64_t reduction) {
  static const Elementwise op("binary_cross_entropy_backward");
  return loss_backward(op, out, gradient, self, target_like(self, target), reduction,
                       weight_like(self, weight));
}

template <class... Arguments>
void add_functional_and_out(torch::Library& library, Overloads names,
                            Tensor (*body)(const Tensor& out, Arguments...)) {
  add_kernel(library, names.functional,
             [body](Arguments... arguments) { return body(Tensor(), arguments...); });
  add_kernel(library, names.out, [body](Arguments... arguments, Tensor& out) -> Tensor& {
    body(out, arguments...);
    return out;
  });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_functional_and_out(library, {"mse_loss", "mse_loss.out"}, mse);
  add_functional_and_out(library, {"mse_loss_backward", "mse_loss_backward.grad_input"},
                         mse_backward);
  add_functional_and_out(library, {"smooth_l1_loss", "smooth_l1_loss.out"}, smooth_l1);
  add_functional_and_out(library, {"smooth_l1_loss_backward", "smooth_l1_loss_backward.grad_input"},
                         smooth_l1_backward);
  add_functional_and_out(library, {"huber_loss", "huber_loss.out"}, huber);
  add_functional_and_out(library, {"huber_loss_backward", "huber_loss_backward.out"},
                         huber_backward);
  add_functional_and_out(library, {"binary_cross_entropy", "binary_cross_entropy.out"},
                         binary_cross_entropy);
  add_functional_and_out(
      library, {"binary_cross_entropy_backward", "binary_cross_entropy_backward.grad_input"},
      binary_cross_entropy_backward);
}

}  // namespace pumice::aten
