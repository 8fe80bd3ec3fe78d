// Products of a few dozen rows at most, with a matrix whose lines lie along the depth, as a linear
// layer's do. The matrix goes from memory straight to the matrix units: see direct.comp.
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// The default comes first. There are none if the kernel cannot do the product on this device.
std::vector<GemmConfig> list_skinny_configs(Device& device, const Gemm& gemm);

// That default, if it is likely to be faster than tiles in shared memory.
std::optional<GemmConfig> find_preferred_skinny_config(Device& device, const Gemm& gemm);

// Adds what the kernel needs beyond the other tiled ones.
void bind_fragment_layouts(Device& device, Launch& launch, DType dtype);

}  // namespace pumice::ops
