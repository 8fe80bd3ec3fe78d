// The kernel for a grouped GEMM that has few rows for each matrix, as in decoding. It is bound by
// the bandwidth of reading the chosen matrices.
#pragma once

#include "ops/gemm/gemm.h"

namespace pumice::ops {

bool prefers_grouped_gemv(const gpu::Capabilities& capabilities, const Gemm& gemm);

// No size may be 0.
void run_grouped_gemv(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
