// A GEMM kernel configuration (kernel, tile sizes, sliced K and split-K), and how to launch it.
#pragma once

#include "gpu/base/arithmetic.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {

enum class GemmKernel : uint8_t { kGemv, kFma, kCooperative, kSkinny };

// How kFma multiplies. All but the first keep the operands as they are in shared memory.
enum class FmaArithmetic : uint8_t {
  kWidened,      // operands are widened once, as they are staged
  kMixed,        // each FMA widens its own operands
  kDot,          // two-element dot products of float16, with float32 sums
  kFloat16Sums,  // packed float16 FMAs
  kInt8Dot,      // four-element dot products of int8, with int32 sums
};

// The consecutive k that a word of shared memory holds.
constexpr int64_t k_per_item(FmaArithmetic arithmetic) {
  if (arithmetic == FmaArithmetic::kWidened) return 1;
  return arithmetic == FmaArithmetic::kInt8Dot ? 4 : 2;
}

// How kCooperative lays its k-tiles out in shared memory, so that fragments take wide loads.
enum class Staging : uint8_t {
  kAsLoaded,
  kKMajor,
  kDpas,  // B is K-major, and A is in the order in which Intel's DPAS instruction takes it
};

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

  FmaArithmetic arithmetic = FmaArithmetic::kWidened;
  Staging staging = Staging::kAsLoaded;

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

// The quantized weights that a thread loads at once, in any kernel but kGemv.
int64_t pack_of(const Gemm& gemm, const GemmConfig& config);

// Whether the two add their products in one order, and so give the same bits.
bool sum_alike(const Gemm& gemm, const GemmConfig& one, const GemmConfig& other);

// Queues the GEMM, and its split-K reduction if it has one.
void launch_gemm(Device& device, const Gemm& gemm, const GemmConfig& config);

// Returns the driver's statistics for the kernel, which is compiled first if need be.
gpu::Resources resources_of(Device& device, const Gemm& gemm, const GemmConfig& config);

// The same, without waiting for the compiler.
std::optional<gpu::Resources> resources_if_compiled(Device& device, const Gemm& gemm,
                                                    const GemmConfig& config);

// The MMA shape on which a GEMM would run. float32 gets that of bfloat16, for BF16x3, and bfloat16
// that of float16 if it has none of its own.
std::optional<gpu::MatrixShape> mma_shape_of(const gpu::Capabilities& capabilities,
                                             const Gemm& gemm);

}  // namespace pumice::ops
