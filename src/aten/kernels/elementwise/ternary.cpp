// Elementwise operators of three operands: selecting, clamping and blending.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/TypeProperties.h>
#include <ATen/ops/addcdiv_meta.h>
#include <ATen/ops/addcmul_meta.h>
#include <ATen/ops/clamp_max_meta.h>
#include <ATen/ops/clamp_meta.h>
#include <ATen/ops/clamp_min_meta.h>
#include <ATen/ops/lerp_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/optional_tensor.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::TensorIteratorBase;

struct Where : TensorIteratorBase {
  void meta(const Tensor& condition, const Tensor& self, const Tensor& other) {
    if (condition.scalar_type() == at::kByte) {
      TORCH_WARN_ONCE("where received a uint8 condition tensor. This behavior is deprecated.");
    } else {
      TORCH_CHECK(condition.scalar_type() == at::kBool,
                  "where expected condition to be a boolean tensor, but got a tensor with dtype ",
                  condition.scalar_type());
    }
    const at::ScalarType dtype = at::native::result_type(at::native::update_result_type_state(
        other, at::native::update_result_type_state(self, {})));
    const Tensor& out = maybe_get_output();
    TORCH_CHECK(!out.defined() || out.scalar_type() == dtype, "Expected out type to be ", dtype,
                " but got ", out.scalar_type());
    // Any of the three may be a 0-dim CPU tensor, where an iterator would allow only one.
    const Tensor& placed = !condition.is_cpu() ? condition : !self.is_cpu() ? self : other;
    build(at::TensorIteratorConfig()
              .check_all_same_dtype(false)
              .check_all_same_device(false)
              .declare_static_dtype_and_device(dtype, placed.device())
              .add_output(out)
              .add_const_input(condition)
              .add_const_input(self)
              .add_const_input(other));
  }
};

void where(TensorIteratorBase& iterator, const Tensor& condition, const Tensor& self,
           const Tensor& other) {
  static const Elementwise row("where");
  row.into(iterator.output(), iterator.dtype(), condition, self, other);
}

void check_fill_value(const at::Scalar& value, const Tensor& self) {
  check_fits(value, self.scalar_type());
}

void check_fill_value(const Tensor& value, const Tensor& self) {
  TORCH_CHECK(value.dim() == 0,
              "masked_fill_ only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
  if (value.is_cpu()) check_fill_value(value.item(), self);
}

template <class Value>
struct MaskedFill : at::impl::MetaBase {
  void meta(const Tensor& self, const Tensor& mask, const Value& value) {
    TORCH_CHECK(mask.scalar_type() == at::kBool,
                "masked_fill_ only supports boolean masks, but got mask with dtype ", mask.dtype());
    check_fill_value(value, self);
    set_output_raw_strided(0, at::infer_size_dimvector(self.sizes(), mask.sizes()), {},
                           self.options());
    at::assert_no_partial_overlap(maybe_get_output(), mask);
  }
};

template <class Value>
void masked_fill(const Tensor& self, const Tensor& mask, const Value& value, const Tensor& out) {
  static const Elementwise row("where");
  row.into(out, out.scalar_type(), mask, value, self);
}

// A floating-point bound may lie beyond a 16-bit dtype's range, as on CUDA.
void check_bound(const TensorIteratorBase& /*iterator*/, const Tensor& /*bound*/) {}
void check_bound(const TensorIteratorBase& iterator, const at::Scalar& bound) {
  if (!at::isFloatingType(iterator.dtype())) check_fits(bound, iterator.dtype());
}

template <class Bound>
void clamp_min(TensorIteratorBase& iterator, const Tensor& /*self*/, const Bound& low) {
  static const Elementwise row("maximum");
  check_bound(iterator, low);
  row(iterator, low);
}

template <class Bound>
void clamp_max(TensorIteratorBase& iterator, const Tensor& /*self*/, const Bound& high) {
  static const Elementwise row("minimum");
  check_bound(iterator, high);
  row(iterator, high);
}

using aten::is_given;
bool is_given(const std::optional<at::Scalar>& bound) { return bound.has_value(); }

template <class Bound>
void clamp(TensorIteratorBase& iterator, const Tensor& self, const std::optional<Bound>& low,
           const std::optional<Bound>& high) {
  static const Elementwise row("clamp");
  if (!is_given(high)) return clamp_min(iterator, self, *low);
  if (!is_given(low)) return clamp_max(iterator, self, *high);
  check_bound(iterator, *low);
  check_bound(iterator, *high);
  row(iterator, *low, *high);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<Where>(library, {"where.self", "where.self_out"}, where);
  add_structured<MaskedFill<at::Scalar>>(library, SCALAR_FORMS(masked_fill),
                                         masked_fill<at::Scalar>);
  add_structured<MaskedFill<Tensor>>(library, TENSOR_FORMS(masked_fill), masked_fill<Tensor>);

  add_structured<structured_clamp>(library, PLAIN_FORMS(clamp), clamp<at::Scalar>);
  add_structured<structured_clamp_min>(library, PLAIN_FORMS(clamp_min), clamp_min<at::Scalar>);
  add_structured<structured_clamp_max>(library, PLAIN_FORMS(clamp_max), clamp_max<at::Scalar>);
  add_structured<structured_clamp_Tensor>(library, TENSOR_FORMS(clamp), clamp<Tensor>);
  add_structured<structured_clamp_min_Tensor>(library, TENSOR_FORMS(clamp_min), clamp_min<Tensor>);
  add_structured<structured_clamp_max_Tensor>(library, TENSOR_FORMS(clamp_max), clamp_max<Tensor>);

  add_structured<structured_lerp_Scalar>(library, SCALAR_FORMS(lerp), Elementwise("lerp"));
  add_structured<structured_lerp_Tensor>(library, TENSOR_FORMS(lerp), Elementwise("lerp"));
  add_structured<structured_addcmul>(library, PLAIN_FORMS(addcmul), Elementwise("addcmul"));
  add_structured<structured_addcdiv>(library, PLAIN_FORMS(addcdiv), Elementwise("addcdiv"));
}

}  // namespace pumice::aten
