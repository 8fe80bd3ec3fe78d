// Products of a few dozen rows at most, with a matrix whose lines lie along the depth, as a linear
// layer's do. The matrix goes from memory straight to the matrix units: see direct.comp.
#pragma once

#include <vector>

#include "ops/gemm/tiling.h"

namespace pumice::ops {

// The default comes first. There are none if the kernel cannot do the product on this device.
std::vector<Tiling> list_direct_tilings(Device& device, const Product& product);

// That default, if it is likely to be faster than tiles in shared memory.
std::optional<Tiling> find_suited_direct_tiling(Device& device, const Product& product);

// Adds what the kernel needs beyond the other tiled ones.
void bind_layouts(Device& device, Launch& launch, DType dtype);

}  // namespace pumice::ops
