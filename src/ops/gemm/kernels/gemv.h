// Products with only a few rows or columns: some vectors times a matrix. They would leave the tiles
// nearly empty, and are bound by reading the matrix, so they have a kernel of their own.
#pragma once

#include <vector>

#include "ops/gemm/config.h"

namespace pumice::ops {

// Whether that kernel can do a product, and whether it is likely to be the fastest.
bool can_use_gemv(const Gemm& gemm);
bool prefers_gemv(const gpu::Capabilities& capabilities, const Gemm& gemm);

// The default comes first.
std::vector<GemmConfig> list_gemv_configs(const gpu::Capabilities& capabilities, const Gemm& gemm);

// The transposed product, if it is the columns that are few.
std::optional<Gemm> transposed_for_gemv(const Gemm& gemm);

// For a product whose rows are the vectors. Returns the number of workgroups.
int64_t bind_gemv(Device& device, Launch& launch, const Gemm& gemm, const GemmConfig& config,
                  const Output& out);

}  // namespace pumice::ops
