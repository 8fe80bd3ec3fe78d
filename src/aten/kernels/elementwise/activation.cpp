// Activation functions. ATen builds relu6, selu, celu and prelu from these.
#include <ATen/ops/elu_meta.h>
#include <ATen/ops/gelu_meta.h>
#include <ATen/ops/glu_meta.h>
#include <ATen/ops/hardshrink_meta.h>
#include <ATen/ops/hardsigmoid_meta.h>
#include <ATen/ops/leaky_relu_meta.h>
#include <ATen/ops/silu_meta.h>
#include <ATen/ops/softplus_meta.h>
#include <ATen/ops/softshrink_meta.h>
#include <ATen/ops/threshold_meta.h>

#include "aten/core/fast_path.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::TensorIteratorBase;

// ATen gives many operators the same meta function. Naming one for all saves compile time.
using KeepsDType = structured_silu;

struct Relu : KeepsDType {
  void meta(const Tensor& self) {
    TORCH_CHECK(self.scalar_type() != at::kBool, "Boolean inputs not supported for relu");
    KeepsDType::meta(self);
  }
};

struct Hardtanh : KeepsDType {
  void meta(const Tensor& self, const at::Scalar& low, const at::Scalar& high) {
    TORCH_CHECK(self.scalar_type() != at::kBool, "Bool inputs not supported for hardtanh");
    if (at::isIntegralType(self.scalar_type(), /*includeBool=*/false)) {
      TORCH_CHECK(self.is_signed() || (low.toLong() >= 0 && high.toLong() >= 0),
                  "cannot do hardtanh on an unsigned type with negative limits");
      check_fits(low, self.scalar_type());
      check_fits(high, self.scalar_type());
    }
    KeepsDType::meta(self);
  }
};

// ATen's iterator holds `self` twice, for the sake of the backward pass.
void threshold(TensorIteratorBase& iterator, const Tensor& self, const at::Scalar& limit,
               const at::Scalar& value) {
  static const Elementwise row("threshold");
  row.into(iterator.output(), iterator.common_dtype(), self, limit, value);
}

void gelu(TensorIteratorBase& iterator, const Tensor& /*self*/, std::string_view approximate) {
  static const Elementwise exact("gelu");
  static const Elementwise by_tanh("gelu_tanh");
  TORCH_CHECK(approximate == "none" || approximate == "tanh",
              "approximate argument must be either none or tanh.");
  (approximate == "none" ? exact : by_tanh)(iterator);
}

// The halves that ATen's iterator borrows do not outlive its meta function.
void glu(TensorIteratorBase& iterator, const Tensor& self, int64_t dim) {
  static const Elementwise row("glu");
  const int64_t half = self.size(dim) / 2;
  row.into(iterator.output(), self.scalar_type(), self.narrow(dim, 0, half),
           self.narrow(dim, half, half));
}

Tensor prelu(const Tensor& self, const Tensor& weight) {
  static const Elementwise row("leaky_relu");
  Tensor out;
  const at::TensorIterator iterator = at::TensorIterator::binary_op(out, self, weight);
  row(iterator);
  return iterator.output();
}

// The second output is a buffer for the CPU's backward kernel. Ours has no use for it.
struct LogSigmoid : at::impl::MetaBase {
  void meta(const Tensor& self) {
    set_output_raw_strided(0, self.sizes(), {}, self.options());
    set_output_raw_strided(1, {0}, {}, self.options());
    at::assert_no_partial_overlap(maybe_get_output(0), self);
  }
};

void log_sigmoid(const Tensor& self, const Tensor& out, const Tensor& /*buffer*/) {
  static const Elementwise row("log_sigmoid");
  row.into(out, self.scalar_type(), self);
}

// In training, each element that is not positive gets a random slope, which `noise` keeps.
Tensor& rrelu(const Tensor& self, Tensor& noise, const at::Scalar& low, const at::Scalar& high,
              bool is_training, std::optional<at::Generator> generator, Tensor& out) {
  static const Elementwise leaky("leaky_relu");
  static const Elementwise slope("rrelu_slope");
  TORCH_CHECK(self.sizes() == noise.sizes(),
              "noise tensor shape must match self tensor shape. Got self.shape = ", self.sizes(),
              " noise.shape = ", noise.sizes());
  const at::TensorIterator iterator = at::TensorIterator::unary_op(out, self);
  if (!is_training) {
    leaky(iterator, at::Scalar((low.toDouble() + high.toDouble()) / 2));
    return out;
  }
  noise.uniform_(low.toDouble(), high.toDouble(), std::move(generator));
  slope.into(noise, self.scalar_type(), self, noise);
  leaky.into(out, self.scalar_type(), self, noise);
  return out;
}

Tensor new_rrelu(const Tensor& self, Tensor& noise, const at::Scalar& low, const at::Scalar& high,
                 bool is_training, std::optional<at::Generator> generator) {
  Tensor out = empty(self.sizes(), self.options());
  return rrelu(self, noise, low, high, is_training, std::move(generator), out);
}

Tensor& rrelu_(Tensor& self, Tensor& noise, const at::Scalar& low, const at::Scalar& high,
               bool is_training, std::optional<at::Generator> generator) {
  return rrelu(self, noise, low, high, is_training, std::move(generator), self);
}

}  // namespace

#define ACTIVATION(Meta, name) add_structured<Meta>(library, PLAIN_FORMS(name), Elementwise(#name))
#define NOT_IN_PLACE(Meta, name) \
  add_structured<Meta>(library, {#name, #name ".out"}, Elementwise(#name))

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_with_fast_path<Relu>(library, PLAIN_FORMS(relu), "relu");
  add_with_fast_path<Hardtanh>(library, PLAIN_FORMS(hardtanh), "clamp");
  add_with_fast_path<KeepsDType>(library, PLAIN_FORMS(hardswish), "hardswish");
  add_with_fast_path<KeepsDType>(library, PLAIN_FORMS(silu), "silu");
  ACTIVATION(structured_hardsigmoid, hardsigmoid);
  ACTIVATION(structured_leaky_relu, leaky_relu);
  ACTIVATION(structured_elu, elu);
  ACTIVATION(KeepsDType, mish);
  NOT_IN_PLACE(structured_softplus, softplus);
  NOT_IN_PLACE(structured_hardshrink, hardshrink);
  NOT_IN_PLACE(structured_softshrink, softshrink);
  add_structured<structured_threshold>(library, PLAIN_FORMS(threshold), threshold);
  add_structured<structured_gelu>(library, PLAIN_FORMS(gelu), gelu);
  add_structured<structured_glu>(library, {"glu", "glu.out"}, glu);
  add_kernel(library, "_prelu_kernel", prelu);
  add_structured<LogSigmoid, 2>(library, {"log_sigmoid_forward", "log_sigmoid_forward.output"},
                                log_sigmoid);
  add_kernel(library, "rrelu_with_noise", new_rrelu);
  add_kernel(library, "rrelu_with_noise.out", rrelu);
  add_kernel(library, "rrelu_with_noise_", rrelu_);
}

}  // namespace pumice::aten
