// Chooses a tiling without trying it, by an estimate of its time.
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// It may compile a kernel, to learn whether that has enough registers.
GemmConfig choose_gemm_config(Device& device, const Gemm& gemm);

// On the kernel that needs nothing of the device.
GemmConfig choose_fma_config(Device& device, const Gemm& gemm);

// All that the device can run, the likeliest to be fast first.
std::vector<GemmConfig> list_gemm_configs(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
