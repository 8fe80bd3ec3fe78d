// The derivatives of activation functions. A row's first operand is the incoming gradient.
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/elu_backward_meta.h>
#include <ATen/ops/leaky_relu_backward_meta.h>
#include <ATen/ops/threshold_backward_meta.h>

#include <limits>

#include "aten/core/fast_path.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::TensorIteratorBase;
using fast_path::Skipping;

struct OfTwoTensors : TensorIteratorBase {
  void meta(const Tensor& gradient, const Tensor& self) {
    build_borrowing_binary_op(maybe_get_output(), gradient, self);
  }
};

// The meta function of most backward operators: only `gradient` and `self` decide the result's
// shape and dtype.
template <class... Rest>
struct Gradient : Skipping<OfTwoTensors> {
  void meta(const Tensor& gradient, const Tensor& self, Rest... /*rest*/) {
    Skipping::meta(gradient, self);
  }
};

// Runs a row of the elementwise table on explicit operands. ATen's iterators order theirs
// inconsistently, and the fast path past TensorIterator leaves the iterator empty.
class Derivative {
 public:
  explicit Derivative(std::string_view row) : row_(row) {}

  template <class... Arguments>
  void operator()(TensorIteratorBase& iterator, const Arguments&... operands) const {
    const Tensor& out = iterator.maybe_get_output();
    row_.into(out, iterator.ntensors() > 0 ? iterator.common_dtype() : out.scalar_type(),
              operands...);
  }

 private:
  Elementwise row_;
};

void gelu_backward(TensorIteratorBase& iterator, const Tensor& gradient, const Tensor& self,
                   std::string_view approximate) {
  static const Derivative exact("gelu_backward");
  static const Derivative by_tanh("gelu_tanh_backward");
  TORCH_CHECK(approximate == "none" || approximate == "tanh",
              "approximate argument must be either none or tanh.");
  (approximate == "none" ? exact : by_tanh)(iterator, gradient, self);
}

void elu_backward(TensorIteratorBase& iterator, const Tensor& gradient, const at::Scalar& alpha,
                  const at::Scalar& scale, const at::Scalar& input_scale, bool is_result,
                  const Tensor& saved) {
  static const Derivative from_input("elu_backward");
  static const Derivative from_result("elu_result_backward");
  (is_result ? from_result : from_input)(iterator, gradient, saved, alpha, scale, input_scale);
}

void leaky_relu_backward(TensorIteratorBase& iterator, const Tensor& gradient, const Tensor& self,
                         const at::Scalar& slope, bool /*is_result*/) {
  static const Derivative row("leaky_relu_backward");
  row(iterator, gradient, self, slope);
}

// Outside its domain the gradient is NaN, but where `eps` has clamped the input it is zero.
void logit_backward(TensorIteratorBase& iterator, const Tensor& gradient, const Tensor& self,
                    std::optional<double> eps) {
  static const Derivative row("logit_backward");
  const bool clamps = eps && *eps >= 0;
  row(iterator, gradient, self, at::Scalar(clamps ? *eps : 0),
      at::Scalar(clamps ? 0 : std::numeric_limits<double>::quiet_NaN()));
}

// The buffer argument is ignored: only the CPU's kernel needs it.
void log_sigmoid_backward(TensorIteratorBase& iterator, const Tensor& gradient, const Tensor& self,
                          const Tensor& /*buffer*/) {
  static const Derivative row("log_sigmoid_backward");
  row(iterator, gradient, self);
}

struct GluBackward : at::impl::MetaBase {
  void meta(const Tensor& gradient, const Tensor& self, int64_t dim) {
    TORCH_CHECK(self.dim() > 0, "glu does not support 0-dimensional tensors");
    dim = at::maybe_wrap_dim(dim, self.dim());
    TORCH_CHECK(self.size(dim) % 2 == 0, "Halving dimension must be even, but dimension ", dim,
                " is size ", self.size(dim));
    at::DimVector halved(self.sizes());
    halved[dim] /= 2;
    TORCH_CHECK(gradient.sizes() == IntArrayRef(halved), "Expected a gradient of size ",
                IntArrayRef(halved), ", but got ", gradient.sizes());
    set_output_raw_strided(0, self.sizes(), {}, self.options());
    at::assert_no_overlap(maybe_get_output(), self);
  }
};

void glu_backward(const Tensor& gradient, const Tensor& self, int64_t dim, const Tensor& out) {
  static const Elementwise of_value("glu");
  static const Elementwise of_gate("glu_gate_backward");
  const int64_t half = self.size(dim) / 2;
  const Tensor gate = self.narrow(dim, half, half);
  of_value.into(out.narrow(dim, 0, half), self.scalar_type(), gradient, gate);
  of_gate.into(out.narrow(dim, half, half), self.scalar_type(), gradient, self.narrow(dim, 0, half),
               gate);
}

// Autograd sums the weight's gradient down to the weight's shape.
std::tuple<Tensor, Tensor> prelu_backward(const Tensor& gradient, const Tensor& self,
                                          const Tensor& weight) {
  static const Elementwise of_input("leaky_relu_backward");
  static const Elementwise of_weight("prelu_weight_backward");
  const Tensor unallocated;
  const at::TensorIterator iterator = at::TensorIteratorConfig()
                                          .add_output(unallocated)
                                          .add_output(unallocated)
                                          .add_const_input(self)
                                          .add_const_input(weight)
                                          .add_const_input(gradient)
                                          .build();
  of_input.into(iterator.output(0), self.scalar_type(), gradient, self, weight);
  of_weight.into(iterator.output(1), self.scalar_type(), gradient, self);
  return {iterator.output(0), iterator.output(1)};
}

Tensor mish_backward(const Tensor& gradient, const Tensor& self) {
  static const Elementwise row("mish_backward");
  Tensor out;
  const at::TensorIterator iterator = at::TensorIterator::binary_op(out, gradient, self);
  row(iterator);
  return iterator.output();
}

}  // namespace

#define GRADIENT_FORMS(name) {#name "_backward", #name "_backward.grad_input"}
#define DERIVATIVE(Meta, name) \
  add_structured<Meta>(library, GRADIENT_FORMS(name), Derivative(#name "_backward"))

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using WithScalar = Gradient<const at::Scalar&>;
  using WithTwoScalars = Gradient<const at::Scalar&, const at::Scalar&>;
  DERIVATIVE(Skipping<structured_threshold_backward>, threshold);
  DERIVATIVE(Gradient<>, sigmoid);
  DERIVATIVE(Gradient<>, tanh);
  DERIVATIVE(Gradient<>, silu);
  DERIVATIVE(Gradient<>, hardsigmoid);
  DERIVATIVE(WithTwoScalars, hardtanh);
  DERIVATIVE(WithTwoScalars, softplus);
  add_structured<WithScalar>(library, GRADIENT_FORMS(hardshrink), Derivative("shrink_backward"));
  add_structured<WithScalar>(library, GRADIENT_FORMS(softshrink), Derivative("shrink_backward"));
  add_structured<Gradient<>>(library, {"hardswish_backward", "hardswish_backward.out"},
                             Derivative("hardswish_backward"));
  add_structured<Gradient<std::string_view>>(library, GRADIENT_FORMS(gelu), gelu_backward);
  add_structured<Gradient<std::optional<double>>>(library, GRADIENT_FORMS(logit), logit_backward);
  add_structured<Gradient<const Tensor&>>(library, GRADIENT_FORMS(log_sigmoid),
                                          log_sigmoid_backward);
  add_structured<structured_elu_backward>(library, GRADIENT_FORMS(elu), elu_backward);
  add_structured<structured_leaky_relu_backward>(library, GRADIENT_FORMS(leaky_relu),
                                                 leaky_relu_backward);
  add_structured<GluBackward>(library, GRADIENT_FORMS(glu), glu_backward);
  add_kernel(library, "_prelu_kernel_backward", prelu_backward);
  add_kernel(library, "mish_backward", mish_backward);
}

}  // namespace pumice::aten
