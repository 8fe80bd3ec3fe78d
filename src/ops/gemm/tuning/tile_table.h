// The tables of tile sizes from which the GEMM heuristic and the autotuner choose.
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// Returns the configs of one kernel that fit this device and this GEMM, all without split-K.
std::vector<GemmConfig> list_tile_configs(const gpu::Capabilities& capabilities, const Gemm& gemm,
                                          GemmKernel kernel);

}  // namespace pumice::ops
