// The GEMM heuristic: chooses a config by rules and the cost model, without timing anything.
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// This may compile a kernel, to learn whether it spills registers.
GemmConfig choose_gemm_config(Device& device, const Gemm& gemm);

// Chooses without waiting for the compiler. A choice that is not final may spill, but gives the
// same bits as the final one.
struct GemmChoice {
  GemmConfig config;
  bool is_final = true;
};
GemmChoice choose_gemm_config_at_once(Device& device, const Gemm& gemm);

// Returns the best config of the FMA kernel, which runs on every device.
GemmConfig choose_fma_config(Device& device, const Gemm& gemm);

// Returns the candidates for autotuning, with those likeliest to be fast first.
std::vector<GemmConfig> list_gemm_configs(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
