// Grouped GEMM, for mixtures of experts. Which matrix each row is multiplied by is known only to
// the device, and a matrix that no row chooses is not read.
#pragma once

#include <optional>

#include "ops/gemm/gemm.h"

namespace pumice::ops {

// torch._grouped_mm. `offsets` has the end of each of G groups, along the dimension in capitals:
//   [M, k]    @ [G, k, n] -> [M, n]
//   [G, m, k] @ [k, N]    -> [m, N]
//   [m, K]    @ [K, n]    -> [G, m, n]
//   [G, m, k] @ [G, k, n] -> [G, m, n], without offsets
// Results past the last offset are zeros. An offset that decreases, or passes the end of its
// dimension, is an error at the next synchronisation.
void grouped_matmul(Device& device, const View& a, const View& b,
                    const std::optional<View>& offsets, const View& out);

// The sizes of its result. Throws for operands that do not fit each other.
Dims grouped_matmul_sizes(const View& a, const View& b, const std::optional<View>& offsets);

// out[i] = a[i] @ b[indices[i]], without a copy of those matrices. A negative index counts from the
// end, and one that is out of range is an error at the next synchronisation.
void gathered_matmul(Device& device, const View& a, const View& b, const View& indices,
                     const View& out);

bool is_index_vector(const View& view);

// What those come to, once they are checked. No size may be 0.
void run_grouped(Device& device, Gemm gemm, const Grouping& grouping);

}  // namespace pumice::ops
