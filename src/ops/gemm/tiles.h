// The tiles that the matrix engine chooses among.
#pragma once

#include <vector>

#include "ops/gemm/tiling.h"

namespace pumice::ops {

// Those of one kernel that the device can run on the product. None has splits.
std::vector<Tiling> list_tiles(const gpu::Capabilities& capabilities, const Product& product,
                               MatrixKernel kernel);

}  // namespace pumice::ops
