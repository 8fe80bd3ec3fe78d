// A GEMM kernel configuration (kernel, tile sizes, sliced K and split-K), and how to launch it.
#pragma once

#include "gpu/base/arithmetic.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {

enum class GemmKernel : uint8_t { kGemv, kFma, kCooperative, kSkinny };

struct GemmConfig {
  GemmKernel kernel;
  int64_t threads;  // in a workgroup; for kGemv, in one team (see gemv.comp)

  // The output tile that those threads compute, and the k-tile of one main-loop iteration.
  int64_t tile_m;
  int64_t tile_n;
  int64_t tile_k;

  // The thread tile (kFma) or the subgroup tile (kCooperative), which is held in registers.
  int64_t subtile_m = 0;
  int64_t subtile_n = 0;

  int64_t k_slices = 1;  // sliced K: subgroups that share a subtile, each with a slice of K
  bool is_pipelined = false;

  int64_t split_k = 1;  // split-K: workgroups that share a tile, each with a range of K

  bool operator==(const GemmConfig&) const = default;

  int64_t count_tiles(const Output& out) const {
    return out.batches() * divide_up(out.m(), tile_m) * divide_up(out.n(), tile_n);
  }

  int64_t k_per_split(int64_t k) const { return round_up(divide_up(k, split_k), tile_k); }

  // Returns this config with at most `wanted` splits of K, none of which is empty.
  GemmConfig with_split_k(int64_t k, int64_t wanted) const {
    GemmConfig result = *this;
    result.split_k = std::max<int64_t>(wanted, 1);
    result.split_k = k > 0 ? divide_up(k, result.k_per_split(k)) : 1;
    return result;
  }
};

// Returns text such as "cooperative 64x64x32 in 3 splits".
std::string describe(const GemmConfig& config);

// Queues the GEMM, and its split-K reduction if it has one.
void launch_gemm(Device& device, const Gemm& gemm, const GemmConfig& config);

// Returns the driver's statistics for the kernel, which is compiled first if need be.
gpu::Resources resources_of(Device& device, const Gemm& gemm, const GemmConfig& config);

// The shared memory that the shader declares. A driver may use more.
int64_t shared_bytes_of(const gpu::Capabilities& capabilities, DType dtype,
                        const GemmConfig& config);

// The device's MMA shape for `dtype`. float32 gets that of bfloat16, because it runs as BF16x3.
std::optional<gpu::MatrixShape> mma_shape_of(const gpu::Capabilities& capabilities, DType dtype);

}  // namespace pumice::ops
