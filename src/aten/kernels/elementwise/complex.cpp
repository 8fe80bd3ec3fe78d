// The few complex operators that rotary embeddings need, on views of the real and imaginary parts.
#include "aten/kernels/elementwise/complex.h"

#include <ATen/ScalarOps.h>
#include <ATen/ops/bitwise_not_meta.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using at::TensorIteratorBase;

struct Parts {
  explicit Parts(const Tensor& tensor)
      : real(at::real(tensor)),
        imaginary(tensor.is_complex() ? at::imag(tensor) : c10::scalar_to_tensor(0)) {}

  Tensor real;
  Tensor imaginary;
};

// Both parts of a result depend on both parts of an input, so an output must not overwrite one.
Tensor input_apart(const TensorIteratorBase& iterator, int index) {
  const Tensor& input = iterator.input(index);
  return input.is_alias_of(iterator.output()) ? input.clone() : input;
}

struct FromTwoReals : TensorIteratorBase {
  void meta(const Tensor& first, const Tensor& second) {
    const at::ScalarType dtype = first.scalar_type();
    TORCH_CHECK(dtype == at::kHalf || dtype == at::kFloat || dtype == at::kDouble,
                "Expected both inputs to be Half, Float or Double tensors but got ", dtype, " and ",
                second.scalar_type());
    TORCH_CHECK(second.scalar_type() == dtype, "Expected object of scalar type ", dtype,
                " but got scalar type ", second.scalar_type(), " for second argument");
    const Tensor& out = maybe_get_output();
    TORCH_CHECK(!out.defined() || out.scalar_type() == at::toComplexType(dtype),
                "Expected object of scalar type ", at::toComplexType(dtype),
                " but got scalar type ", out.scalar_type(), " for argument 'out'");
    build(at::TensorIteratorConfig()
              .check_all_same_dtype(false)
              .declare_static_dtype(at::toComplexType(dtype))
              .add_output(out)
              .add_const_input(first)
              .add_const_input(second));
  }
};

void from_parts(TensorIteratorBase& iterator, const Tensor& /*real*/, const Tensor& /*imaginary*/) {
  const Parts out(iterator.output());
  const Tensor imaginary = input_apart(iterator, 1);
  out.real.copy_(input_apart(iterator, 0));
  out.imaginary.copy_(imaginary);
}

void from_polar(TensorIteratorBase& iterator, const Tensor& /*length*/, const Tensor& /*angle*/) {
  static const Elementwise real("polar_real");
  static const Elementwise imaginary("polar_imaginary");
  const Parts out(iterator.output());
  const Tensor length = input_apart(iterator, 0);
  const Tensor angle = input_apart(iterator, 1);
  real.into(out.real, length.scalar_type(), length, angle);
  imaginary.into(out.imaginary, length.scalar_type(), length, angle);
}

void conjugate(TensorIteratorBase& iterator, const Tensor& self) {
  const Tensor& out = iterator.output();
  out.copy_(self);
  if (out.is_complex()) at::imag(out).neg_();
}

}  // namespace

void multiply_complex(const TensorIteratorBase& iterator) {
  static const Elementwise difference("difference_of_products");
  static const Elementwise sum("sum_of_products");
  const at::ScalarType dtype = at::toRealValueType(iterator.common_dtype());
  const Parts x(input_apart(iterator, 0));
  const Parts y(input_apart(iterator, 1));
  const Parts out(iterator.output());
  difference.into(out.real, dtype, x.real, y.real, x.imaginary, y.imaginary);
  sum.into(out.imaginary, dtype, x.real, y.imaginary, x.imaginary, y.real);
}

void complex_sign(const TensorIteratorBase& iterator) {
  static const Elementwise row("direction");
  const Parts z(input_apart(iterator, 0));
  const Parts out(iterator.output());
  row.into(out.real, z.real.scalar_type(), z.real, z.imaginary);
  row.into(out.imaginary, z.real.scalar_type(), z.imaginary, z.real);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using KeepsDType = at::meta::structured_bitwise_not;
  add_structured<FromTwoReals>(library, {"complex", "complex.out"}, from_parts);
  add_structured<FromTwoReals>(library, {"polar", "polar.out"}, from_polar);
  add_structured<KeepsDType>(library, {"_conj_physical", "conj_physical.out", "conj_physical_"},
                             conjugate);
}

}  // namespace pumice::aten
