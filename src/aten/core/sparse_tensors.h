// Tells sparse layouts apart, and writes a sparse result into an out= argument.
#pragma once

#include <ATen/SparseCsrTensorUtils.h>
#include <ATen/native/SparseTensorUtils.h>

namespace pumice::aten {

// CSR, CSC, BSR or BSC. Tensor::is_sparse() means COO alone.
inline bool is_compressed(const at::Tensor& tensor) {
  return at::sparse_csr::is_sparse_compressed(tensor);
}

inline bool is_any_sparse(const at::Tensor& tensor) {
  return tensor.is_sparse() || is_compressed(tensor);
}

// Gives `out` the sizes and the tensors of `result`, which must be of no further use.
inline void assign_sparse(const at::Tensor& out, const at::Tensor& result) {
  TORCH_CHECK(out.layout() == result.layout(), "Expected out tensor to have layout ",
              result.layout(), ", but got ", out.layout(), " instead");
  const at::Tensor cast = result.to(out.device(), out.scalar_type());
  if (out.is_sparse()) {
    at::SparseTensorImpl& impl = *at::sparse::get_sparse_impl(out);
    impl.raw_resize_(cast.sparse_dim(), cast.dense_dim(), cast.sizes());
    impl.set_indices_and_values_unsafe(cast._indices(), cast._values());
    impl.set_coalesced(cast.is_coalesced());
  } else {
    const at::SparseCsrTensorImpl& parts = *at::sparse_csr::get_sparse_csr_impl(cast);
    at::sparse_csr::get_sparse_csr_impl(out)->set_member_tensors(
        parts.compressed_indices(), parts.plain_indices(), parts.values(), cast.sizes());
  }
}

}  // namespace pumice::aten
