// The GEMM autotuner: times the likeliest configs, and keeps the fastest in the autotuning cache.
#pragma once

#include "ops/gemm/config.h"

namespace pumice::ops {

// Returns the cached config for GEMMs of these sizes and this layout. On a miss, it autotunes if
// PUMICE_TUNE or the thread's GemmPolicy asks for that, and otherwise uses the heuristic.
GemmConfig find_gemm_config(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
