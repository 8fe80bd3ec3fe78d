// Products of sparse and dense matrices. Neither uses atomics, so both are deterministic. Every
// view is contiguous. An index that is out of range is an error at the next synchronisation.
#pragma once

#include <optional>

#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::ops {

// A row's columns may come in any order, and may repeat.
struct CsrMatrix {
  View offsets;  // bad ones touch no other memory, but only check_offsets reports them
  View columns;
  std::optional<View> values;  // all ones, if absent
};

// SpMM: out = sparse @ dense. `out` has the operands' dtype, or the one that they are computed in.
void spmm(Device& device, const CsrMatrix& sparse, const View& dense, const View& out);

// The same, with kMaximum or kMinimum in place of the sum. `winners` is like `out`, and gets the
// first entry that gave each result. An empty row gives 0, and the number of entries.
void spmm_extremum(Device& device, const CsrMatrix& sparse, const View& dense, Combine combine,
                   const View& out, const View& winners);

// SDDMM: out[i] is the dot product of a[rows[i]] and b[columns[i]], with nothing conjugated.
void sddmm(Device& device, const View& rows, const View& columns, const View& a, const View& b,
           const View& out);

}  // namespace pumice::ops
