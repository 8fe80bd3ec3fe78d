// From ATen's lists of tensors to the lists of ops/foreach.
#pragma once

#include "aten/core/tensors.h"
#include "ops/foreach/multi_tensor_apply.h"

namespace pumice::aten {

// Whether `tensor` is a dense one of 16 to 64-bit floats on `device`, and not lazily negated.
inline bool is_dense_float(const Tensor& tensor, c10::Device device) {
  const at::ScalarType type = tensor.scalar_type();
  return tensor.device() == device && tensor.is_non_overlapping_and_dense() && !tensor.is_neg() &&
         (type == at::kFloat || type == at::kHalf || type == at::kBFloat16 || type == at::kDouble);
}

// Whether two dense tensors keep corresponding elements in the same order.
inline bool are_laid_out_alike(const Tensor& first, const Tensor& second) {
  const IntArrayRef sizes = first.sizes();
  if (sizes != second.sizes()) return false;
  if (first.is_contiguous() && second.is_contiguous()) return true;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1 && first.strides()[dim] != second.strides()[dim]) return false;
  }
  return true;
}

inline gpu::Array array_of(const Tensor& dense) {
  return {{pointer_of(dense), static_cast<int64_t>(dense.nbytes())}, dtype_of(dense.scalar_type())};
}

inline ops::List list_of(at::TensorList dense) {
  ops::List list;
  list.reserve(dense.size());
  for (const Tensor& tensor : dense) list.push_back(array_of(tensor));
  return list;
}

}  // namespace pumice::aten
