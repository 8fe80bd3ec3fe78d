#include "ops/matrix/tiling.h"

#include "gpu/arithmetic.h"
#include "ops/matrix/factor.h"

namespace pumice::ops {
namespace {

using gpu::Capabilities;
using gpu::MatrixTier;

// Splitting the depth costs a second dispatch, which short sums do not repay.
constexpr int64_t kLeastDepthToSplit = 512;

// A split stores its whole tile, so a larger tile needs a longer sum: one k for this many outputs.
constexpr int64_t kOutputsPerSplitDepth = 32;
constexpr int64_t kLeastSplitDepth = 128;

// How many workgroups the splits should give each compute unit.
constexpr int64_t kGroupsPerUnit = 2;

constexpr int64_t kLeastStreamedDepth = 2048;

// The second cooperative tier is slow to start and to finish a tile.
constexpr int64_t kLeastCooperative2Depth = 2048;

int64_t count_tiles(const Product& product, const Tiling& tiling) {
  return product.out.batches() * divide_up(product.out.rows(), tiling.rows) *
         divide_up(product.out.columns(), tiling.columns);
}

int64_t most_splits(const Product& product, const Tiling& tiling) {
  if (tiling.tier == MatrixTier::kCooperative2 || product.depth < kLeastDepthToSplit) return 1;
  const int64_t least_depth =
      std::max(kLeastSplitDepth, tiling.rows * tiling.columns / kOutputsPerSplitDepth);
  return std::max<int64_t>(product.depth / least_depth, 1);
}

bool fills(const Capabilities& capabilities, const Product& product, const Tiling& tiling) {
  return 4 * count_tiles(product, tiling) * most_splits(product, tiling) >=
         3 * capabilities.compute_units;
}

// A large tile moves the fewest bytes, but only pays if it is mostly used and fills the device.
bool suits(const Capabilities& capabilities, const Product& product, const Tiling& large) {
  return large.threads <= capabilities.threads && 2 * product.out.rows() > large.rows &&
         2 * product.out.columns() > large.columns && fills(capabilities, product, large);
}

Tiling fma_tiling(const Capabilities& capabilities, const Product& product) {
  const DType dtype = product.a.view.dtype;
  const auto tiling = [](int64_t side, int64_t depth, int64_t part_rows, int64_t part_columns) {
    const int64_t threads = side / part_rows * (side / part_columns);
    return Tiling{MatrixTier::kFma, side, side, depth, part_rows, part_columns, threads};
  };
  if (bytes_of(dtype) == 8) return tiling(64, 8, 8, 4);
  const Tiling large = tiling(128, capabilities.shared_bytes >= 32 * kKiB ? 16 : 8, 8, 8);
  return is_float(dtype) && suits(capabilities, product, large) ? large : tiling(64, 16, 8, 4);
}

Tiling cooperative_tiling(const Capabilities& capabilities, const Product& product,
                          const gpu::MatrixShape& shape) {
  // Two subgroups by two, each with a block of fragments.
  const auto tiling = [&](int64_t down, int64_t across, int64_t deep) {
    return Tiling{.tier = MatrixTier::kCooperative,
                  .rows = 2 * down * shape.rows,
                  .columns = 2 * across * shape.columns,
                  .depth = deep * shape.depth,
                  .part_rows = down * shape.rows,
                  .part_columns = across * shape.columns,
                  .threads = 4 * capabilities.subgroup_size};
  };
  if (capabilities.shared_bytes < 32 * kKiB) return tiling(2, 2, 2);
  const Tiling small = tiling(2, 2, 4);
  // A long sum over a few lines only streams the other factor, which the deeper tile does faster.
  const int64_t lines = std::min(product.out.rows(), product.out.columns());
  if (2 * lines <= small.rows && product.depth >= kLeastStreamedDepth) return small;
  const bool is_tall = product.out.rows() > small.rows;
  const bool is_wide = product.out.columns() > small.columns;
  const Tiling large = tiling(is_tall ? 4 : 2, is_wide ? 4 : 2, 2);
  return (is_tall || is_wide) && fills(capabilities, product, large) ? large : small;
}

// Tensor addressing takes 32-bit offsets from an aligned start, and rows that do not overlap.
bool is_addressable(const Capabilities& capabilities, const View& view, int inner) {
  const View matrix = view.selected(0, 0);
  const View starts = view.selected(3 - inner, 0);
  return gpu::Array(matrix).range.bytes < capabilities.narrow_bytes &&
         starts.has_aligned_runs(1, widest_run(view.dtype)) &&
         view.strides[3 - inner] >= view.sizes[inner];
}

bool fits_tensor_addressing(const Capabilities& capabilities, const Product& product) {
  const auto is_plain = [&](const Factor& factor) {
    const Fetch fetch = choose_fetch(factor);
    return !factor.patches && loads_runs(fetch) &&
           is_addressable(capabilities, factor.view, fetch == Fetch::kRunsAlongDepth ? 2 : 1);
  };
  return is_plain(product.a) && is_plain(product.b) && product.out.view.rank() == 3 &&
         is_addressable(capabilities, product.out.view, 2);
}

std::optional<Tiling> cooperative2_tiling(const Capabilities& capabilities,
                                          const Product& product) {
  if (product.depth < kLeastCooperative2Depth || !fits_tensor_addressing(capabilities, product)) {
    return std::nullopt;
  }
  for (const auto& [shape, threads] : gpu::kWorkgroupMatrices) {
    const Tiling tiling{.tier = MatrixTier::kCooperative2,
                        .rows = shape.rows,
                        .columns = shape.columns,
                        .depth = shape.depth,
                        .threads = threads};
    if (suits(capabilities, product, tiling)) return tiling;
  }
  return std::nullopt;
}

Tiling choose_tile(const Capabilities& capabilities, const Product& product) {
  const DType dtype = product.a.view.dtype;
  if (capabilities.matrix_tier(dtype) == MatrixTier::kCooperative2) {
    if (const std::optional<Tiling> tiling = cooperative2_tiling(capabilities, product))
      return *tiling;
  }
  if (const std::optional<gpu::MatrixShape> shape = capabilities.matrix_shape(dtype)) {
    const Tiling tiling = cooperative_tiling(capabilities, product, *shape);
    if (tiling.threads <= capabilities.threads) return tiling;
  }
  return fma_tiling(capabilities, product);
}

}  // namespace

Tiling choose_tiling(const Capabilities& capabilities, const Product& product) {
  Tiling tiling = choose_tile(capabilities, product);
  const int64_t to_fill =
      kGroupsPerUnit * capabilities.compute_units / count_tiles(product, tiling);
  const int64_t splits = std::clamp<int64_t>(to_fill, 1, most_splits(product, tiling));
  tiling.split_depth = round_up(divide_up(product.depth, splits), tiling.depth);
  if (splits > 1) tiling.splits = divide_up(product.depth, tiling.split_depth);
  return tiling;
}

}  // namespace pumice::ops
