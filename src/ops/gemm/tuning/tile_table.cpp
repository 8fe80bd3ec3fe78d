#include "ops/gemm/tuning/tile_table.h"

#include <array>

namespace pumice::ops {
namespace {

using gpu::Capabilities;

struct Size {
  int64_t m;
  int64_t n;
};

struct Tile {
  Size subtiles;
  Size subtile;
  int64_t tile_k;
  int64_t k_slices = 1;
  bool is_pipelined = false;
};

// A subtile here is a thread tile, in elements. Integers and float64 are rare, and get one tile.
constexpr auto kFmaTiles = std::to_array<Tile>({
    {{8, 16}, {8, 8}, 16, 1, true},
    {{16, 8}, {8, 8}, 16, 1, true},
    {{16, 16}, {8, 8}, 8, 1, true},
    {{8, 16}, {8, 8}, 8, 1, true},
    {{8, 16}, {8, 4}, 16},
    {{8, 16}, {4, 4}, 32},
    {{8, 8}, {4, 4}, 32},
});
constexpr std::array kOtherFmaTiles{Tile{{8, 16}, {8, 4}, 8}};

// A subtile here is a subgroup tile. Sizes count fragments, so that the table suits any MMA shape.
constexpr auto kCooperativeTiles = std::to_array<Tile>({
    // Large GEMMs
    {{2, 2}, {4, 4}, 4, 1, true},
    {{2, 2}, {4, 4}, 4},
    {{2, 2}, {4, 4}, 2, 1, true},
    {{2, 2}, {4, 2}, 4},
    {{2, 2}, {2, 4}, 4},
    {{2, 2}, {2, 2}, 4},
    {{2, 2}, {2, 2}, 2},
    // Small M and N, where a long k-tile waits for memory less often
    {{2, 2}, {2, 2}, 8, 2},
    {{1, 2}, {2, 2}, 8, 2},
    {{2, 1}, {2, 2}, 8, 2},
    {{1, 4}, {1, 1}, 8},
    {{1, 1}, {1, 2}, 8, 4},
    {{1, 1}, {1, 1}, 16, 4},
    // Convolutions with many pixels and few channels
    {{4, 1}, {2, 4}, 1},
    {{4, 1}, {2, 2}, 2},
    {{4, 1}, {2, 1}, 2},
    {{1, 4}, {4, 2}, 1},
    {{1, 4}, {2, 2}, 2},
});

// BF16x3 takes twice the shared memory and both sets of fragments, so its k-tiles are shorter.
constexpr auto kBf16x3Tiles = std::to_array<Tile>({
    {{2, 2}, {4, 4}, 1},
    {{2, 2}, {4, 2}, 1},
    {{2, 2}, {2, 4}, 1},
    {{2, 2}, {2, 2}, 2},
    {{1, 2}, {2, 2}, 4, 2},
    {{1, 1}, {1, 1}, 8, 4},
});

std::vector<GemmConfig> to_configs(GemmKernel kernel, std::span<const Tile> tiles,
                                   const gpu::MatrixShape& unit, int64_t threads_per_subtile) {
  std::vector<GemmConfig> all;
  all.reserve(tiles.size());
  for (const auto& [subtiles, subtile, tile_k, k_slices, is_pipelined] : tiles) {
    all.push_back({.kernel = kernel,
                   .threads = subtiles.m * subtiles.n * k_slices * threads_per_subtile,
                   .tile_m = subtiles.m * subtile.m * unit.m,
                   .tile_n = subtiles.n * subtile.n * unit.n,
                   .tile_k = tile_k * unit.k,
                   .subtile_m = subtile.m * unit.m,
                   .subtile_n = subtile.n * unit.n,
                   .k_slices = k_slices,
                   .is_pipelined = is_pipelined});
  }
  return all;
}

std::vector<GemmConfig> fma_tiles(DType dtype) {
  std::span<const Tile> tiles = kFmaTiles;
  if (computed_as(dtype) != DType::kFloat32) tiles = kOtherFmaTiles;
  std::vector<GemmConfig> all = to_configs(GemmKernel::kFma, tiles, {1, 1, 1}, 1);
  for (GemmConfig& config : all) config.tile_k = std::max(config.tile_k, max_vector_width(dtype));
  return all;
}

std::vector<GemmConfig> cooperative_tiles(const Capabilities& capabilities, const Gemm& gemm) {
  const bool is_bf16x3 = gemm.dtype() == DType::kFloat32;
  const std::optional<gpu::MatrixShape> shape = mma_shape_of(capabilities, gemm.dtype());
  if (!shape || (is_bf16x3 && !gemm.allows_bf16x3)) return {};
  return to_configs(GemmKernel::kCooperative,
                    is_bf16x3 ? std::span<const Tile>(kBf16x3Tiles) : kCooperativeTiles, *shape,
                    capabilities.subgroup_size);
}

}  // namespace

std::vector<GemmConfig> list_tile_configs(const Capabilities& capabilities, const Gemm& gemm,
                                          GemmKernel kernel) {
  std::vector<GemmConfig> all =
      kernel == GemmKernel::kFma ? fma_tiles(gemm.dtype()) : cooperative_tiles(capabilities, gemm);
  std::erase_if(all, [&](const GemmConfig& config) {
    return config.threads > capabilities.threads ||
           shared_bytes_of(capabilities, gemm.dtype(), config) > capabilities.shared_bytes;
  });
  return all;
}

}  // namespace pumice::ops
