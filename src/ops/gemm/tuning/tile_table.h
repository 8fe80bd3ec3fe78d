// The tiles that the matrix engine chooses among.
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// Those of one kernel that the device can run on the product. None has splits.
std::vector<GemmConfig> list_tile_configs(const gpu::Capabilities& capabilities, const Gemm& gemm,
                                          GemmKernel kernel);

}  // namespace pumice::ops
