// Roughly how long a tiling takes, for telling better ones from worse.
#pragma once

#include "ops/gemm/config.h"

namespace pumice::ops {

// Not for kVectors or kDirect. The unit is a nanosecond of the GPU that docs/benchmarks.md
// measures.
double estimate_time(const gpu::Capabilities& capabilities, const Gemm& gemm,
                     const GemmConfig& config);

// Of a workgroup's sums and fetched tiles.
int64_t register_bytes_of(DType dtype, const GemmConfig& config);

}  // namespace pumice::ops
