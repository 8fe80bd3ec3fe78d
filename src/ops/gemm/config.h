// One way to do a product: which kernel, and in what pieces.
#pragma once

#include "gpu/base/arithmetic.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {

enum class GemmKernel : uint8_t { kGemv, kFma, kCooperative, kSkinny };

struct GemmConfig {
  GemmKernel kernel;
  int64_t threads;  // of a workgroup, or of a team of kVectors

  // Their tile of the output, and how much of the depth they take in a turn of their loop.
  int64_t tile_m;
  int64_t tile_n;
  int64_t tile_k;

  // The part of that tile that a thread (kFma) or a subgroup (kCooperative) keeps in registers.
  int64_t subtile_m = 0;
  int64_t subtile_n = 0;

  int64_t k_slices = 1;  // subgroups that make the same part
  bool is_pipelined = false;

  int64_t split_k = 1;  // workgroups that make the same tile

  bool operator==(const GemmConfig&) const = default;

  int64_t count_tiles(const Output& out) const {
    return out.batches() * divide_up(out.m(), tile_m) * divide_up(out.n(), tile_n);
  }

  int64_t k_per_split(int64_t k) const { return round_up(divide_up(k, split_k), tile_k); }

  // With at most `wanted` splits, none of which is empty.
  GemmConfig with_split_k(int64_t k, int64_t wanted) const {
    GemmConfig result = *this;
    result.split_k = std::max<int64_t>(wanted, 1);
    result.split_k = k > 0 ? divide_up(k, result.k_per_split(k)) : 1;
    return result;
  }
};

// Such as "cooperative 64x64x32 in 3 splits".
std::string describe(const GemmConfig& config);

// Queues the product.
void launch_gemm(Device& device, const Gemm& gemm, const GemmConfig& config);

// Compiles the kernel, if need be.
gpu::Resources resources_of(Device& device, const Gemm& gemm, const GemmConfig& config);

// What the kernel declares.
int64_t shared_bytes_of(const gpu::Capabilities& capabilities, DType dtype,
                        const GemmConfig& config);

// The fragments of kCooperative, which takes float32 as pairs of bfloat16.
std::optional<gpu::MatrixShape> mma_shape_of(const gpu::Capabilities& capabilities, DType dtype);

}  // namespace pumice::ops
