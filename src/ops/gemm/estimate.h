// Roughly how long a tiling takes, for telling better ones from worse.
#pragma once

#include "ops/gemm/tiling.h"

namespace pumice::ops {

// Not for kVectors or kDirect. The unit is a nanosecond of the GPU that docs/benchmarks.md
// measures.
double estimate_time(const gpu::Capabilities& capabilities, const Product& product,
                     const Tiling& tiling);

// Of a workgroup's sums and fetched tiles.
int64_t register_bytes_of(DType dtype, const Tiling& tiling);

}  // namespace pumice::ops
