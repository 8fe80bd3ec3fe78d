// Operators that make complex numbers from real ones, take them apart, or conjugate them.
#include <ATen/ops/bitwise_not_meta.h>
#include <ATen/ops/exp_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using at::TensorIteratorBase;

// ATen gives many operators the same meta function. Naming one for all saves compile time.
using ToFloat = at::meta::structured_exp;
using KeepsDType = at::meta::structured_bitwise_not;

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

auto from_two_reals(std::string_view name) {
  return [row = Elementwise(name)](TensorIteratorBase& iterator, const Tensor& first,
                                   const Tensor& second) {
    row.into(iterator.output(), iterator.dtype(), first, second);
  };
}

// The result of a complex input is real. `Meta` is for any other input.
template <class Meta>
struct ToReal : Meta {
  void meta(const Tensor& self) {
    if (!self.is_complex()) return Meta::meta(self);
    const at::ScalarType dtype = at::toRealValueType(self.scalar_type());
    const Tensor& out = this->maybe_get_output();
    TORCH_CHECK(!out.defined() || at::canCast(dtype, out.scalar_type()), "result type ", dtype,
                " can't be cast to the desired output type ", out.scalar_type());
    this->build(at::TensorIteratorConfig()
                    .check_all_same_dtype(false)
                    .declare_static_dtype(dtype)
                    .add_output(out)
                    .add_const_input(self));
  }
};

auto to_real(std::string_view name) {
  return [row = Elementwise(name)](TensorIteratorBase& iterator, const Tensor& self) {
    const at::ScalarType dtype = self.is_complex() ? self.scalar_type() : iterator.common_dtype();
    row.into(iterator.output(), dtype, self);
  };
}

// PyTorch leaves lazy conjugates to this kernel. One of those already stores the answer.
void conjugate(TensorIteratorBase& iterator, const Tensor& self) {
  static const Elementwise row("conj");
  const Tensor& out = iterator.output();
  if (self.is_complex() && self.is_conj() == out.is_conj()) return row(iterator);
  ops::copy(gpu_of(out), view_of(self), view_of(out));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<FromTwoReals>(library, {"complex", "complex.out"}, from_two_reals("complex"));
  add_structured<FromTwoReals>(library, {"polar", "polar.out"}, from_two_reals("polar"));
  // ATen's own abs_ refuses a complex tensor, and otherwise calls abs.out.
  add_structured<ToReal<KeepsDType>>(library, {"abs", "abs.out"}, to_real("abs"));
  add_structured<ToReal<ToFloat>>(library, {"angle", "angle.out"}, to_real("angle"));
  add_structured<KeepsDType>(library, {"_conj_physical", "conj_physical.out", "conj_physical_"},
                             conjugate);
}

}  // namespace pumice::aten
