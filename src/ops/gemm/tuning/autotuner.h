// Chooses a tiling by timing the likeliest ones, and keeps the choice for later runs.
#pragma once

#include "ops/gemm/config.h"

namespace pumice::ops {

// What tuning has chosen for products of these sizes and this layout. One that it has not met is
// tuned now if PUMICE_TUNE or the thread's policy asks for that, and otherwise gets the default.
GemmConfig find_gemm_config(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
