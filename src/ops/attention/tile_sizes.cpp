#include "ops/attention/tile_sizes.h"

#include <algorithm>

#include "ops/attention/operands.h"

namespace pumice::ops {
namespace {

// Column counts are powers of two. The backward pass takes fewer, because it keeps two thread tiles
// (P and dP) in registers.
constexpr int64_t kForwardColumns = 64;
constexpr int64_t kBackwardColumns = 32;
constexpr int64_t kMinColumns = 16;
constexpr int64_t kSubgroups = 4;
constexpr int64_t kGroupsPerUnit = 4;
constexpr int64_t kSmallHeadDim = 64;

// Above this head dim, a thread of the FMA kernel has registers for only half as many rows.
constexpr int64_t kLargeHeadDim = 128;

// A software driver emulates matrix units, and needs minutes to compile that for larger head dims.
constexpr int64_t kMaxEmulatedHeadDim = 32;

// Must match CHUNK in gemm_cooperative.glsl.
constexpr int64_t kChunk = 32;

int64_t shared_bytes(const AttentionTiling& tiling, int64_t head_dim) {
  const int64_t tiles = 2 * tiling.columns * (2 * head_dim + 16);
  const int64_t staging_columns = tiling.layout ? std::min(tiling.columns, kChunk) : tiling.columns;
  const int64_t staging = tiling.rows * (4 * staging_columns + 16);
  const int64_t statistics = 8 * tiling.columns;
  const int64_t dropout = tiling.rows * tiling.columns / 4;
  return (tiling.layout ? std::max(tiles, staging) : tiles + staging) + statistics + dropout;
}

// The kernel needs fragment sides that are whole 8-element vectors, and one to four threads for
// each row of a fragment.
bool is_usable(const gpu::MatrixShape& shape, int64_t subgroup_size) {
  return shape.m % 8 == 0 && shape.n % 8 == 0 && shape.k % 8 == 0 && subgroup_size >= shape.m &&
         subgroup_size <= 4 * shape.m;
}

// A taller tile reuses each loaded column more, so the rows are doubled if that still leaves enough
// workgroups. A subgroup has registers for a second row of fragments only in the forward pass with
// a small head dim. Larger head dims get twice the subgroups instead.
void try_doubling_rows(const gpu::Capabilities& capabilities, const Attention& attention,
                       AttentionPass pass, AttentionTiling& tiling) {
  const View& row_operand = pass == AttentionPass::kBackwardDKV ? attention.key : attention.query;
  const int64_t groups = row_operand.sizes[0] * row_operand.sizes[1] *
                         divide_up(row_operand.sizes[2], 2 * tiling.rows);
  if (row_operand.sizes[2] <= tiling.rows || groups < kGroupsPerUnit * capabilities.compute_units)
    return;
  if (padded_head_dim(attention) <= kSmallHeadDim) {
    if (pass == AttentionPass::kForward) tiling.rows *= 2;
  } else if (2 * tiling.threads <= capabilities.threads) {
    tiling.rows *= 2;
    tiling.threads *= 2;
  }
}

std::optional<AttentionTiling> cooperative_tiling(Device& device, const Attention& attention,
                                                  AttentionPass pass) {
  const gpu::Capabilities& capabilities = device.capabilities();
  const DType dtype = attention.query.dtype;
  const int64_t head_dim = padded_head_dim(attention);
  const bool is_software = device.info().kind == gpu::DeviceKind::kSoftware;
  const std::optional<gpu::MatrixShape> shape = capabilities.matrix_shape(dtype);
  const int64_t threads = kSubgroups * capabilities.subgroup_size;
  if (!shape || !is_usable(*shape, capabilities.subgroup_size) || threads > capabilities.threads ||
      (is_software && head_dim > kMaxEmulatedHeadDim) ||
      !device.has(gpu::Tier::kCooperativeMatrix)) {
    return std::nullopt;
  }
  const int64_t columns = pass == AttentionPass::kForward ? kForwardColumns : kBackwardColumns;
  AttentionTiling tiling{.rows = kSubgroups * shape->m,
                         .columns = is_software ? kMinColumns : columns,
                         .threads = threads,
                         .vector_width = 8,
                         .fragment = shape,
                         .layout = find_fragment_layout(device, dtype),
                         .is_software = is_software};
  if (tiling.layout) try_doubling_rows(capabilities, attention, pass, tiling);
  const int64_t threads_per_row = capabilities.subgroup_size / shape->m;
  for (; tiling.columns >= std::max(kMinColumns, threads_per_row * tiling.vector_width);
       tiling.columns /= 2) {
    if (shared_bytes(tiling, head_dim) <= capabilities.shared_bytes) return tiling;
  }
  return std::nullopt;
}

}  // namespace

AttentionTiling choose_attention_tiling(Device& device, const Attention& attention,
                                        AttentionPass pass) {
  if (const auto tiling = cooperative_tiling(device, attention, pass)) return *tiling;
  // gemm_fma.glsl is written for exactly these columns, threads and vector width.
  return {.rows = padded_head_dim(attention) > kLargeHeadDim ? 32 : 64,
          .columns = 32,
          .threads = 128,
          .vector_width = 4};
}

}  // namespace pumice::ops
