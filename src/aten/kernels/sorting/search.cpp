// isin, searchsorted and bucketize.
#include <ATen/MemoryOverlap.h>
#include <ATen/ScalarOps.h>
#include <ATen/native/BucketizationUtils.h>
#include <ATen/ops/eq.h>
#include <ATen/ops/isin_meta.h>
#include <ATen/ops/ne.h>
#include <ATen/ops/result_type.h>

#include "aten/core/optional_tensor.h"
#include "aten/core/structured.h"
#include "ops/sorting/search/search.h"

namespace pumice::aten {
namespace {

using SideName = std::optional<std::string_view>;
using Sorter = const std::optional<Tensor>&;

// A number is promoted on the host, so that the device need not read a float64.
Tensor to_compare(const Tensor& tensor, const Tensor& /*with*/, c10::Device /*device*/) {
  return tensor;
}
Tensor to_compare(const at::Scalar& number, const Tensor& with, c10::Device device) {
  return c10::scalar_to_tensor(number).to(device, at::result_type(with, number));
}

template <class Elements>
void isin(const Elements& elements, const Tensor& tests, bool /*assume_unique*/, bool invert,
          const Tensor& out) {
  const Tensor values = to_compare(elements, tests, out.device());
  // For a number, ATen leaves the result empty.
  if constexpr (std::is_same_v<Elements, at::Scalar>) out.resize_({});
  // `tests` may have any shape, or be a 0-dim CPU tensor.
  const Tensor members = tests.to(out.device()).reshape(-1);
  ops::is_member(gpu_of(out), dtype_of(at::result_type(values, tests)), view_of(values),
                 view_of(members), invert, view_of(out));
}

void equals_number(const Tensor& elements, const at::Scalar& test, bool /*assume_unique*/,
                   bool invert, Tensor out) {
  invert ? at::ne_out(out, elements, test) : at::eq_out(out, elements, test);
}

template <class Values>
Tensor& searchsorted_out(const Tensor& sequences, const Values& given, bool out_int32, bool right,
                         SideName side, Sorter sorter, Tensor& out) {
  const Tensor values = to_compare(given, sequences, sequences.device());
  at::native::searchsorted_pre_check(sequences, values, out, out_int32, right, side,
                                     sorter.value_or(Tensor()));
  prepare_out(out, values.sizes(), {}, out.options());
  at::assert_no_partial_overlap(out, values);
  at::assert_no_overlap(out, sequences);
  if (is_given(sorter)) at::assert_no_overlap(out, *sorter);
  ops::search_sorted(gpu_of(sequences), dtype_of(at::result_type(sequences, values)),
                     view_of(sequences), view_of(sorter), view_of(values),
                     right || side == "right" ? ops::SearchSide::kRight : ops::SearchSide::kLeft,
                     view_of(out));
  return out;
}

template <class Values>
Tensor searchsorted(const Tensor& sequences, const Values& values, bool out_int32, bool right,
                    SideName side, Sorter sorter) {
  Tensor out = empty({0}, sequences.options().dtype(out_int32 ? at::kInt : at::kLong));
  return searchsorted_out(sequences, values, out_int32, right, side, sorter, out);
}

const Tensor& one_row(const Tensor& boundaries) {
  TORCH_CHECK(boundaries.dim() == 1, "boundaries tensor must be 1 dimension, but got dim(",
              boundaries.dim(), ")");
  return boundaries;
}

Tensor& bucketize_out(const Tensor& values, const Tensor& boundaries, bool out_int32, bool right,
                      Tensor& out) {
  return searchsorted_out(one_row(boundaries), values, out_int32, right, {}, {}, out);
}

template <class Values>
Tensor bucketize(const Values& values, const Tensor& boundaries, bool out_int32, bool right) {
  return searchsorted(one_row(boundaries), values, out_int32, right, {}, {});
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured_isin_Tensor_Tensor>(
      library, {"isin.Tensor_Tensor", "isin.Tensor_Tensor_out"}, isin<Tensor>);
  add_structured<structured_isin_Scalar_Tensor>(
      library, {"isin.Scalar_Tensor", "isin.Scalar_Tensor_out"}, isin<at::Scalar>);
  add_structured<structured_isin_Tensor_Scalar>(
      library, {"isin.Tensor_Scalar", "isin.Tensor_Scalar_out"}, equals_number);
  add_kernel(library, "searchsorted.Tensor", searchsorted<Tensor>);
  add_kernel(library, "searchsorted.Tensor_out", searchsorted_out<Tensor>);
  add_kernel(library, "searchsorted.Scalar", searchsorted<at::Scalar>);
  add_kernel(library, "searchsorted.Scalar_out", searchsorted_out<at::Scalar>);
  add_kernel(library, "bucketize.Tensor", bucketize<Tensor>);
  add_kernel(library, "bucketize.Tensor_out", bucketize_out);
  add_kernel(library, "bucketize.Scalar", bucketize<at::Scalar>);
}

}  // namespace pumice::aten
