// The check on a new tensor's data, for both APIs.
#pragma once

#include <utility>

#include "gpu/base/error.h"
#include "graph/ir/graph.h"

namespace pumice {

// Throws unless the sizes are valid, and their elements take `bytes`.
inline void check_tensor_bytes(DType dtype, const ops::Dims& sizes, size_t bytes) {
  graph::check_sizes(sizes);
  if (const int64_t wanted = sizes.product() * bytes_of(dtype); std::cmp_not_equal(bytes, wanted)) {
    fail(graph::describe(dtype, sizes), " takes ", wanted, " bytes, not ", bytes);
  }
}

}  // namespace pumice
