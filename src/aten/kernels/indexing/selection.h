// What the adapters of indexing operators share.
#pragma once

#include <ATen/Context.h>

#include "aten/core/tensors.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::aten {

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

}  // namespace pumice::aten
