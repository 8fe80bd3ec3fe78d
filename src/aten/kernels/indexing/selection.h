// What the adapters of indexing operators share.
#pragma once

#include <ATen/Context.h>

#include "aten/core/tensors.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::aten {

// For moving elements without looking at them, which also serves complex types of up to 8 bytes.
inline ops::View movable_view_of(const Tensor& tensor) {
  if (!tensor.is_complex() || tensor.itemsize() > 8) return view_of(tensor);
  return {pointer_of(tensor), tensor.itemsize() == 8 ? DType::kUInt64 : DType::kUInt32,
          dims_of(tensor.sizes()), dims_of(tensor.strides())};
}

inline bool is_index_type(const Tensor& index) {
  return index.scalar_type() == at::kLong || index.scalar_type() == at::kInt;
}

inline bool wants_determinism() { return at::globalContext().deterministicAlgorithms(); }

inline ops::Combine combine_called(std::string_view name) {
  if (name == "sum" || name == "add") return ops::Combine::kSum;
  if (name == "prod" || name == "multiply") return ops::Combine::kProduct;
  if (name == "amax" || name == "max") return ops::Combine::kMaximum;
  if (name == "amin" || name == "min") return ops::Combine::kMinimum;
  TORCH_CHECK(name == "mean", "reduce argument must be either sum, prod, mean, amax or amin, got ",
              name);
  return ops::Combine::kMean;
}

// The slices of `table` along `dim` that `index` names. The index's shape takes that dimension's
// place.
inline ops::Selection slices_at(const ops::View& table, int64_t dim, const ops::View& index) {
  return ops::Selection::of_slices(table.sizes, {{index, static_cast<int>(dim)}});
}

// The view through which a scatter that combines in this way sees a tensor.
inline ops::View view_for(ops::Combine combine, const Tensor& tensor) {
  return at_least_1d(combine == ops::Combine::kReplace ? movable_view_of(tensor) : view_of(tensor));
}

}  // namespace pumice::aten
