// Skinny GEMM: M is at most 32 and both operands are K-major, as in a linear layer at a small batch
// size. See gemm_skinny.comp. The shader log and the autotuner call this kernel "direct".
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// The default config comes first. There are none if the kernel cannot run this GEMM on this device.
std::vector<GemmConfig> list_skinny_configs(Device& device, const Gemm& gemm);

// Returns the default config, if it is likely to beat the kernels that use shared-memory tiles.
std::optional<GemmConfig> find_preferred_skinny_config(Device& device, const Gemm& gemm);

// Tells the shader which thread holds which element of a fragment.
void bind_fragment_layouts(Device& device, Launch& launch, DType dtype);

// int4 weights that are dequantized two at a time make this kernel worthwhile even for M = 1.
bool dequantizes_pairs(const gpu::Capabilities& capabilities, const Gemm& gemm);

}  // namespace pumice::ops
