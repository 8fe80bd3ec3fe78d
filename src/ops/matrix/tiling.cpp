#include "ops/matrix/tiling.h"

#include "gpu/arithmetic.h"
#include "ops/matrix/factor.h"

namespace pumice::ops {
namespace {

using gpu::Capabilities;
using gpu::MatrixTier;

// Splitting the depth costs a second dispatch, which short sums do not repay.
constexpr int64_t kLeastSplitDepth = 128;
constexpr int64_t kLeastDepthToSplit = 512;

int64_t count_tiles(const Product& product, const Tiling& tiling) {
  return product.batches() * divide_up(product.rows(), tiling.rows) *
         divide_up(product.columns(), tiling.columns);
}

// A large tile moves the fewest bytes, but only pays if it is mostly used and fills the device.
bool suits(const Capabilities& capabilities, const Product& product, const Tiling& large) {
  return large.threads <= capabilities.threads && 2 * product.rows() > large.rows &&
         2 * product.columns() > large.columns &&
         4 * count_tiles(product, large) >= 3 * capabilities.compute_units;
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
  // Two subgroups by two, each with a square of fragments.
  const auto tiling = [&](int64_t fragments, int64_t depth_fragments) {
    return Tiling{.tier = MatrixTier::kCooperative,
                  .rows = 2 * fragments * shape.rows,
                  .columns = 2 * fragments * shape.columns,
                  .depth = depth_fragments * shape.depth,
                  .part_rows = fragments * shape.rows,
                  .part_columns = fragments * shape.columns,
                  .threads = 4 * capabilities.subgroup_size};
  };
  const Tiling large = tiling(4, 2);
  const bool has_room = capabilities.shared_bytes >= 32 * kKiB;
  return has_room && suits(capabilities, product, large) ? large : tiling(2, has_room ? 4 : 2);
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
  return product.depth > 1 && is_plain(product.a) && is_plain(product.b) &&
         product.out.rank() == 3 && is_addressable(capabilities, product.out, 2);
}

std::optional<Tiling> cooperative2_tiling(const Capabilities& capabilities,
                                          const Product& product) {
  if (!fits_tensor_addressing(capabilities, product)) return std::nullopt;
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
  int64_t splits = 1;
  if (tiling.tier != MatrixTier::kCooperative2 && product.depth >= kLeastDepthToSplit) {
    const int64_t to_fill = 2 * capabilities.compute_units / count_tiles(product, tiling);
    splits = std::clamp<int64_t>(to_fill, 1, product.depth / kLeastSplitDepth);
  }
  tiling.split_depth = round_up(divide_up(product.depth, splits), tiling.depth);
  if (splits > 1) tiling.splits = divide_up(product.depth, tiling.split_depth);
  return tiling;
}

}  // namespace pumice::ops
