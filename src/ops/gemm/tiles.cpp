#include "ops/gemm/tiles.h"

#include <array>

namespace pumice::ops {
namespace {

using gpu::Capabilities;

struct Size {
  int64_t down;
  int64_t across;
};

struct Tile {
  Size parts;
  Size part;
  int64_t depth;
  int64_t layers = 1;
  bool is_pipelined = false;
};

// A part is a thread's, in elements. Integers and float64 are rare, so they have one tile.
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

// A part is a subgroup's. Sizes count fragments, so that the table suits any shape of them.
constexpr auto kCooperativeTiles = std::to_array<Tile>({
    // Large products
    {{2, 2}, {4, 4}, 4, 1, true},
    {{2, 2}, {4, 4}, 4},
    {{2, 2}, {4, 4}, 2, 1, true},
    {{2, 2}, {4, 2}, 4},
    {{2, 2}, {2, 4}, 4},
    {{2, 2}, {2, 2}, 4},
    {{2, 2}, {2, 2}, 2},
    // Few outputs, where a deep tile waits for fewer fetches
    {{2, 2}, {2, 2}, 8, 2},
    {{1, 2}, {2, 2}, 8, 2},
    {{2, 1}, {2, 2}, 8, 2},
    {{1, 4}, {1, 1}, 8},
    {{1, 1}, {1, 2}, 8, 4},
    {{1, 1}, {1, 1}, 16, 4},
    // Many pixels of a few channels
    {{4, 1}, {2, 4}, 1},
    {{4, 1}, {2, 2}, 2},
    {{4, 1}, {2, 1}, 2},
    {{1, 4}, {4, 2}, 1},
    {{1, 4}, {2, 2}, 2},
});

// Pairs of bfloat16 take twice the room, and both sets of fragments.
constexpr auto kPairTiles = std::to_array<Tile>({
    {{2, 2}, {4, 4}, 1},
    {{2, 2}, {4, 2}, 1},
    {{2, 2}, {2, 4}, 1},
    {{2, 2}, {2, 2}, 2},
    {{1, 2}, {2, 2}, 4, 2},
    {{1, 1}, {1, 1}, 8, 4},
});

std::vector<Tiling> in_units(MatrixKernel kernel, std::span<const Tile> tiles,
                             const gpu::MatrixShape& unit, int64_t threads_of_part) {
  std::vector<Tiling> all;
  all.reserve(tiles.size());
  for (const auto& [parts, part, depth, layers, is_pipelined] : tiles) {
    all.push_back({.kernel = kernel,
                   .threads = parts.down * parts.across * layers * threads_of_part,
                   .rows = parts.down * part.down * unit.m,
                   .columns = parts.across * part.across * unit.n,
                   .depth = depth * unit.k,
                   .part_rows = part.down * unit.m,
                   .part_columns = part.across * unit.n,
                   .layers = layers,
                   .is_pipelined = is_pipelined});
  }
  return all;
}

std::vector<Tiling> fma_tiles(DType dtype) {
  std::span<const Tile> tiles = kFmaTiles;
  if (computed_as(dtype) != DType::kFloat32) tiles = kOtherFmaTiles;
  std::vector<Tiling> all = in_units(MatrixKernel::kFma, tiles, {1, 1, 1}, 1);
  for (Tiling& tiling : all) tiling.depth = std::max(tiling.depth, max_vector_width(dtype));
  return all;
}

std::vector<Tiling> cooperative_tiles(const Capabilities& capabilities, const Product& product) {
  const bool is_in_pairs = product.dtype() == DType::kFloat32;
  const std::optional<gpu::MatrixShape> shape = fragment_of(capabilities, product.dtype());
  if (!shape || (is_in_pairs && !product.allows_bfloat16_pairs)) return {};
  return in_units(MatrixKernel::kCooperative,
                  is_in_pairs ? std::span<const Tile>(kPairTiles) : kCooperativeTiles, *shape,
                  capabilities.subgroup_size);
}

}  // namespace

std::vector<Tiling> list_tiles(const Capabilities& capabilities, const Product& product,
                               MatrixKernel kernel) {
  std::vector<Tiling> all = kernel == MatrixKernel::kFma ? fma_tiles(product.dtype())
                                                         : cooperative_tiles(capabilities, product);
  std::erase_if(all, [&](const Tiling& tiling) {
    return tiling.threads > capabilities.threads ||
           shared_bytes_of(capabilities, product.dtype(), tiling) > capabilities.shared_bytes;
  });
  return all;
}

}  // namespace pumice::ops
