// GEMV, and GEMMs whose M or N is at most 8. They would leave a tile nearly empty, and are bound by
// the bandwidth of reading the matrix, so they have a kernel of their own. The shader log and the
// autotuner call it "vectors".
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// Whether the GEMV kernel can run a GEMM, and whether it is likely to be the fastest.
bool can_use_gemv(const Gemm& gemm);
bool prefers_gemv(const gpu::Capabilities& capabilities, const Gemm& gemm);

// The default config comes first.
std::vector<GemmConfig> list_gemv_configs(const Device& device, const Gemm& gemm);

// For gemv_siblings.comp, whose workgroups have this many threads at most. They are many and short,
// because the next dispatch of a plan waits for the last of them.
constexpr int64_t kSiblingThreads = 128;
GemmConfig choose_sibling_config(const Device& device, const Gemm& gemm);

// The kernel needs M to be the small dimension. Returns the transposed GEMM if N is smaller.
std::optional<Gemm> transposed_for_gemv(const Gemm& gemm);

// Binds all that gemv_main_loop.glsl needs but B's memory.
void bind_gemv_main_loop(Device& device, Launch& launch, const Gemm& gemm,
                         const GemmConfig& config);

// M must be the small dimension. Returns the number of workgroups.
int64_t bind_gemv(Device& device, Launch& launch, const Gemm& gemm, const GemmConfig& config,
                  const Output& out);

}  // namespace pumice::ops
