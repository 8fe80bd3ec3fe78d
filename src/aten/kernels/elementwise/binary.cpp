// Elementwise operators of two tensors. ATen turns most Scalar overloads into these.
#include <ATen/ScalarOps.h>
#include <ATen/ops/add_meta.h>
#include <ATen/ops/div_meta.h>
#include <ATen/ops/heaviside_meta.h>
#include <ATen/ops/linalg_cross_meta.h>
#include <ATen/ops/maximum_meta.h>
#include <ATen/ops/minimum_meta.h>
#include <ATen/ops/mul_meta.h>
#include <ATen/ops/pow_meta.h>
#include <ATen/ops/remainder.h>
#include <ATen/ops/sub_meta.h>

#include "aten/core/fast_path.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::TensorIteratorBase;
using at::native::wrapped_scalar_tensor;

// ATen gives many operators the same meta function. Naming one for all saves compile time.
using Promotes = structured_mul_Tensor;
using ToFloat = structured_div_Tensor;

struct ReversedSub : structured_sub_Tensor {
  void meta(const Tensor& self, const Tensor& other, const at::Scalar& alpha) {
    structured_sub_Tensor::meta(other, self, alpha);
  }
};

struct ScalarFirst : TensorIteratorBase {
  void meta(const at::Scalar& self, const Tensor& other) {
    build_binary_op(maybe_get_output(), wrapped_scalar_tensor(self), other);
  }
};

struct ScalarSecond : TensorIteratorBase {
  void meta(const Tensor& self, const at::Scalar& other) {
    build_binary_op(maybe_get_output(), self, wrapped_scalar_tensor(other));
  }
};

struct AddScalar : TensorIteratorBase {
  void meta(const Tensor& self, const at::Scalar& other, const at::Scalar& /*alpha*/) {
    build_binary_op(maybe_get_output(), self, wrapped_scalar_tensor(other));
  }
};

template <class Other>
void add_relu(TensorIteratorBase& iterator, const Tensor& /*self*/, const Other& /*other*/,
              const at::Scalar& alpha) {
  static const Elementwise row("add_relu");
  row(iterator, alpha);
}

void cross(const Tensor& self, const Tensor& other, int64_t dim, const Tensor& out) {
  static const Elementwise row("difference_of_products");
  TORCH_CHECK(other.dtype() == self.dtype(), "Found dtype ", other.scalar_type(), " but expected ",
              self.scalar_type());
  at::assert_no_internal_overlap(out);
  at::assert_no_overlap(out, self);
  at::assert_no_overlap(out, other);
  for (int64_t axis = 0; axis < 3; ++axis) {
    const int64_t next = (axis + 1) % 3;
    const int64_t last = (axis + 2) % 3;
    row.into(out.select(dim, axis), self.scalar_type(), self.select(dim, next),
             other.select(dim, last), self.select(dim, last), other.select(dim, next));
  }
}

void divide(TensorIteratorBase& iterator, const Tensor& /*self*/, const Tensor& /*other*/,
            std::optional<std::string_view> rounding) {
  static const Elementwise exact("div");
  static const Elementwise truncated("trunc_divide");
  static const Elementwise floored("floor_divide");
  (!rounding ? exact : *rounding == "trunc" ? truncated : floored)(iterator);
}

void raise_to_scalar(TensorIteratorBase& iterator, const Tensor& /*self*/,
                     const at::Scalar& exponent) {
  static const Elementwise general("pow");
  const bool is_number = !exponent.isBoolean() && !exponent.isComplex();
  if (const ops::ElementwiseOp* row = is_number ? ops::power_op(exponent.toDouble()) : nullptr) {
    return Elementwise(*row)(iterator);
  }
  if (at::isIntegralType(iterator.common_dtype(), /*includeBool=*/false)) {
    check_fits(exponent, iterator.common_dtype());
  }
  general(iterator, exponent);
}

Tensor remainder_of_scalar(const at::Scalar& self, const Tensor& other) {
  return at::remainder(wrapped_scalar_tensor(self), other);
}

}  // namespace

#define ARITHMETIC_FORMS(name) {#name ".Tensor", #name ".out", #name "_.Tensor"}
#define FUNCTION_FORMS(name) {#name, #name ".out"}
#define SHIFT_FORMS(name, kind) \
  {"__" #name "__." #kind, "__" #name "__." #kind "_out", "__i" #name "__." #kind}
#define BINARY(Meta, FORMS, name) add_structured<Meta>(library, FORMS(name), Elementwise(#name))

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_with_fast_path<structured_add_Tensor>(library, ARITHMETIC_FORMS(add), "add");
  add_with_fast_path<structured_sub_Tensor>(library, ARITHMETIC_FORMS(sub), "sub");
  add_with_fast_path<Promotes>(library, ARITHMETIC_FORMS(mul), "mul");
  add_structured<structured_add_Tensor>(library, ARITHMETIC_FORMS(_add_relu), add_relu<Tensor>);
  add_structured<AddScalar>(library, SCALAR_FORMS(_add_relu), add_relu<at::Scalar>);
  add_structured<structured_linalg_cross>(library, FUNCTION_FORMS(linalg_cross), cross);
  add_structured<ReversedSub>(library, {"rsub.Tensor", "rsub.Tensor_out"}, Elementwise("sub"));

  BINARY(ToFloat, ARITHMETIC_FORMS, div);
  add_structured<structured_div_Tensor_mode>(
      library, {"div.Tensor_mode", "div.out_mode", "div_.Tensor_mode"}, divide);
  add_structured<Promotes>(library, {"floor_divide", "floor_divide.out", "floor_divide_.Tensor"},
                           Elementwise("floor_divide"));
  BINARY(Promotes, TENSOR_FORMS, fmod);
  BINARY(Promotes, TENSOR_FORMS, remainder);
  add_kernel(library, "remainder.Scalar_Tensor", remainder_of_scalar);

  add_structured<Promotes>(library, {"pow.Tensor_Tensor", "pow.Tensor_Tensor_out", "pow_.Tensor"},
                           Elementwise("pow"));
  add_structured<structured_pow_Tensor_Scalar>(
      library, {"pow.Tensor_Scalar", "pow.Tensor_Scalar_out", "pow_.Scalar"}, raise_to_scalar);
  add_structured<ScalarFirst>(library, {"pow.Scalar", "pow.Scalar_out"}, Elementwise("pow"));

  BINARY(ToFloat, PLAIN_FORMS, atan2);
  BINARY(Promotes, PLAIN_FORMS, hypot);
  BINARY(ToFloat, ARITHMETIC_FORMS, copysign);
  BINARY(structured_heaviside, PLAIN_FORMS, heaviside);
  BINARY(Promotes, FUNCTION_FORMS, logaddexp);
  BINARY(Promotes, FUNCTION_FORMS, logaddexp2);
  add_structured<ToFloat>(library, {"xlogy.Tensor", "xlogy.OutTensor", "xlogy_.Tensor"},
                          Elementwise("xlogy"));

  BINARY(structured_maximum, FUNCTION_FORMS, maximum);
  BINARY(structured_minimum, FUNCTION_FORMS, minimum);
  BINARY(Promotes, FUNCTION_FORMS, fmax);
  BINARY(Promotes, FUNCTION_FORMS, fmin);

  BINARY(Promotes, PLAIN_FORMS, gcd);
  BINARY(Promotes, PLAIN_FORMS, lcm);
  BINARY(Promotes, TENSOR_FORMS, bitwise_and);
  BINARY(Promotes, TENSOR_FORMS, bitwise_or);
  BINARY(Promotes, TENSOR_FORMS, bitwise_xor);
  BINARY(Promotes, TENSOR_FORMS, bitwise_left_shift);
  BINARY(Promotes, TENSOR_FORMS, bitwise_right_shift);
  const Elementwise left("bitwise_left_shift");
  const Elementwise right("bitwise_right_shift");
  add_structured<Promotes>(library, SHIFT_FORMS(lshift, Tensor), left);
  add_structured<Promotes>(library, SHIFT_FORMS(rshift, Tensor), right);
  add_structured<ScalarSecond>(library, SHIFT_FORMS(lshift, Scalar), left);
  add_structured<ScalarSecond>(library, SHIFT_FORMS(rshift, Scalar), right);
}

}  // namespace pumice::aten
