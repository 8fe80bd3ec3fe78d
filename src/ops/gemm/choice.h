// Chooses a tiling without trying it, by an estimate of its time.
#pragma once

#include <vector>

#include "ops/gemm/tiling.h"

namespace pumice::ops {

// It may compile a kernel, to learn whether that has enough registers.
Tiling choose_tiling(Device& device, const Product& product);

// On the kernel that needs nothing of the device.
Tiling choose_general_tiling(Device& device, const Product& product);

// All that the device can run, the likeliest to be fast first.
std::vector<Tiling> list_tilings(Device& device, const Product& product);

}  // namespace pumice::ops
