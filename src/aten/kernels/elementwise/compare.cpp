// Elementwise operators whose result is true or false.
#include <ATen/ops/eq_meta.h>
#include <ATen/ops/isneginf_meta.h>
#include <ATen/ops/isposinf_meta.h>
#include <ATen/ops/signbit_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;

// ATen gives all comparisons the same meta functions. Naming one for all saves compile time.
using OfTensors = structured_eq_Tensor;
using WithScalar = structured_eq_Scalar;

struct OfOneTensor : at::TensorIteratorBase {
  void meta(const Tensor& self) {
    build_borrowing_unary_force_boolean_op(maybe_get_output(), self);
  }
};

}  // namespace

#define COMPARISON(name)                                                      \
  add_structured<OfTensors>(library, TENSOR_FORMS(name), Elementwise(#name)); \
  add_structured<WithScalar>(library, SCALAR_FORMS(name), Elementwise(#name))
#define LOGICAL(Meta, name) add_structured<Meta>(library, PLAIN_FORMS(name), Elementwise(#name))
#define PREDICATE(Meta, name) \
  add_structured<Meta>(library, {#name, #name ".out"}, Elementwise(#name))

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  COMPARISON(eq);
  COMPARISON(ne);
  COMPARISON(lt);
  COMPARISON(le);
  COMPARISON(gt);
  COMPARISON(ge);

  LOGICAL(OfOneTensor, logical_not);
  LOGICAL(OfTensors, logical_and);
  LOGICAL(OfTensors, logical_or);
  LOGICAL(OfTensors, logical_xor);

  PREDICATE(OfOneTensor, isnan);
  PREDICATE(OfOneTensor, isinf);
  PREDICATE(structured_isposinf, isposinf);
  PREDICATE(structured_isneginf, isneginf);
  PREDICATE(structured_signbit, signbit);
}

}  // namespace pumice::aten
