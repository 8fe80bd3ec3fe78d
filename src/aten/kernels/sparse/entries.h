// A sparse tensor of any layout as a list of entries, from which its operators are composed.
// Whatever follows an index here checks it, and a bad one is an error at the next synchronisation.
#pragma once

#include "aten/core/kernel.h"
#include "aten/core/sparse_tensors.h"

namespace pumice::aten {

Tensor make_coo(const Tensor& indices, const Tensor& values, IntArrayRef sizes, bool is_coalesced);

// The same entries, in the order in which they are stored. Batch dimensions become sparse ones.
Tensor coo_of(const Tensor& sparse);

// A copy of `pattern`'s indices, with the `values` of its entries in that same order.
Tensor with_values(const Tensor& pattern, const Tensor& values);

// Each entry's row-major position among the first of `sizes`, in int32 if that holds them all.
Tensor keys_of(const Tensor& indices, IntArrayRef sizes);

// Where each of `count` rows starts among the sorted `rows`, and then where the last ends.
Tensor offsets_of(const Tensor& rows, int64_t count, bool is_int32);

// Checks a compressed tensor's shapes and offsets. PyTorch's constructors check nothing by default.
void check_compressed(const Tensor& compressed);

// That, and every index.
void check_indices(const Tensor& sparse);

// The slices of `dense` that the columns of `indices` name.
Tensor gather_entries(const Tensor& dense, const Tensor& indices);

// dense += alpha * coo. It touches only the entries' elements.
void add_entries(const Tensor& dense, const Tensor& coo, const at::Scalar& alpha);

// What `coo` holds at each column of `indices`.
struct Lookup {
  Tensor values;  // zeros where it has no entry
  Tensor is_found;
};
Lookup look_up(const Tensor& coo, const Tensor& indices);

// A vector with an element for each entry, shaped to broadcast against their `values`.
Tensor per_entry(const Tensor& vector, const Tensor& values);

// Contiguous, and neither lazily conjugated nor negated.
inline Tensor materialized(const Tensor& tensor) {
  return tensor.resolve_conj().resolve_neg().contiguous();
}

}  // namespace pumice::aten
