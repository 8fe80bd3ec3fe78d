// Sizes the tiles of gemm_cooperative.glsl.
#include <algorithm>
#include <array>

#include "gpu/device/budget.h"
#include "ops/attention/flex/blocks.h"
#include "ops/attention/flex/function_source.h"
#include "ops/attention/operands.h"
#include "ops/attention/tile_sizes.h"
#include "ops/core/matrix_units/fragment_layout.h"

namespace pumice::ops {
namespace {

constexpr int64_t kVectorWidth = 8;

// Column counts are powers of two. The backward pass takes fewer, because it keeps two thread tiles
// (P and dP) in registers.
constexpr int64_t kForwardColumns = 64;
constexpr int64_t kBackwardColumns = 32;
constexpr int64_t kMinColumns = 16;

constexpr int64_t kThreads = 128;
constexpr int64_t kGroupsPerUnit = 3;
constexpr int64_t kSmallHeadDim = 64;

// Columns and dim splits, the best first. Computing the scores twice costs less than the barriers
// of the narrowest tile.
constexpr std::array<std::array<int64_t, 2>, 5> kPreferences{
    {{64, 1}, {32, 1}, {32, 2}, {16, 1}, {16, 2}}};

// A software driver emulates matrix units, and needs minutes to compile that for larger head dims.
constexpr int64_t kMaxEmulatedHeadDim = 32;
constexpr int64_t kEmulatedSubgroups = 4;

// Intel's compiler spills every tile of this kernel from its 128.
constexpr int64_t kMinRegisters = 192;

// For addresses, the row statistics and the fragments in flight.
constexpr int64_t kSpareRegisters = 24;

// The most CHUNK of gemm_cooperative.glsl can be.
constexpr int64_t kChunk = 32;

int64_t shared_bytes_of(const AttentionTiling& tiling) {
  const auto& gemms = std::get<CooperativeTiling>(tiling.gemms);
  const int64_t straight = tiling.columns * (2 * tiling.head_dim + 16);
  const int64_t transposed = tiling.head_dim * (2 * tiling.columns + 16);
  const int64_t tiles = gemms.transposes_tiles ? score_gemms_of(tiling.pass) * straight +
                                                     outputs_of(tiling.pass) * transposed
                                               : 2 * straight;
  const auto staging = [&](int64_t columns) { return tiling.rows * (4 * columns + 16); };
  if (gemms.layout.threads_per_row == 0) return tiles + staging(tiling.columns);
  return std::max(tiles, staging(std::min(tiling.columns, kChunk)));
}

int64_t registers_of(const gpu::Budget& budget, const AttentionTiling& tiling) {
  const auto& gemms = std::get<CooperativeTiling>(tiling.gemms);
  const gpu::MatrixShape& shape = gemms.fragment;
  const int64_t operand = budget.operand_registers(shape.m, shape.k);
  const int64_t row_fragments = score_gemms_of(tiling.pass) * tiling.head_dim / shape.k * operand;
  const int64_t accumulators = outputs_of(tiling.pass) * tiling.head_dim / tiling.dim_splits /
                               shape.n * budget.accumulator_registers(shape);
  const int64_t fragments_down = tiling.rows / shape.m / (tiling.threads / budget.lanes());
  const int64_t scores =
      score_gemms_of(tiling.pass) * tiling.rows * tiling.columns / tiling.threads;
  const int64_t prefetched = tiling.columns * tiling.head_dim / tiling.threads;
  return fragments_down * (row_fragments + accumulators) + scores + prefetched + 2 * operand +
         kSpareRegisters;
}

// The kernel needs fragment sides that are whole 8-element vectors, and one to four threads for
// each row of a fragment.
bool is_usable(const gpu::MatrixShape& shape, int64_t lanes) {
  return shape.m % 8 == 0 && shape.n % 8 == 0 && shape.k % 8 == 0 && lanes >= shape.m &&
         lanes <= 4 * shape.m;
}

ScoreLayout find_score_layout(Device& device, DType dtype) {
  if (const std::optional<FragmentLayout> layout = find_fragment_layout(device, dtype)) {
    return {layout->threads_per_row, layout->vector_width};
  }
  if (!has_wmma_layout(device, dtype)) return {};
  return {.threads_per_row = 2,
          .vector_width = 8,
          .is_transposed = true,
          .is_replicated = device.quirks().replicates_fragments};
}

// A taller tile reuses each loaded column more, so the rows are doubled if that still leaves enough
// workgroups. A subgroup has registers for a second row of fragments only in the forward pass with
// a small head dim. Larger head dims get twice the subgroups instead.
AttentionTiling with_more_rows(const gpu::Capabilities& capabilities, const Attention& attention,
                               const AttentionTiling& tiling) {
  AttentionTiling taller = tiling;
  taller.rows *= 2;
  if (tiling.head_dim > kSmallHeadDim) taller.threads *= 2;
  const int64_t groups = taller.count_groups(attention);
  const bool pays = groups < tiling.count_groups(attention) &&
                    groups >= kGroupsPerUnit * capabilities.compute_units &&
                    (tiling.head_dim > kSmallHeadDim || tiling.pass == AttentionPass::kForward);
  const bool straddles_blocks = attention.flex != nullptr && has_mixed_tiles(attention, taller) &&
                                !has_mixed_tiles(attention, tiling);
  return pays && !straddles_blocks && taller.threads <= capabilities.threads ? taller : tiling;
}

}  // namespace

std::optional<AttentionTiling> find_cooperative_tiling(Device& device, const Attention& attention,
                                                       AttentionPass pass) {
  const gpu::Capabilities& capabilities = device.capabilities();
  const gpu::Budget budget(device);
  // Gradients range too widely for float16, so only the forward pass scales bfloat16.
  const bool scales_operands = attention.query.dtype == DType::kBFloat16 &&
                               !capabilities.matrix_shape(DType::kBFloat16) &&
                               pass == AttentionPass::kForward;
  const DType dtype = scales_operands ? DType::kFloat16 : attention.query.dtype;
  const std::optional<gpu::MatrixShape> shape = capabilities.matrix_shape(dtype);
  const bool is_software = device.quirks().is_software;
  if (!shape || budget.registers() < kMinRegisters || !is_usable(*shape, budget.lanes()) ||
      (is_software && padded_head_dim(attention, 1) > kMaxEmulatedHeadDim) ||
      !device.has(gpu::Tier::kCooperativeMatrix)) {
    return std::nullopt;
  }
  // Of a tile, and of the chunks in which a head is staged: each thread takes a vector of those.
  const int64_t narrowest = std::max(kMinColumns, budget.lanes() / shape->m * kVectorWidth);
  const ScoreLayout layout = find_score_layout(device, dtype);
  const int64_t threads = is_software ? kEmulatedSubgroups * budget.lanes() : kThreads;
  AttentionTiling shortest{
      .pass = pass,
      .rows = threads / budget.lanes() * shape->m,
      .threads = threads,
      .head_dim = 0,
      .gemms =
          CooperativeTiling{.fragment = *shape,
                            .layout = layout,
                            .transposes_tiles = layout.threads_per_row == 0 || layout.is_transposed,
                            .scales_operands = scales_operands,
                            .is_software = is_software}};
  // A mask, or dropout's bits, take about as many registers as the backward pass's second tile.
  // A compiler that rematerializes finds room for those, and for that tile with small heads.
  const bool is_backward = pass != AttentionPass::kForward;
  const bool is_crowded =
      device.quirks().rematerializes
          ? is_backward && (pass == AttentionPass::kBackwardDQ ||
                            padded_head_dim(attention, 1) > kSmallHeadDim)
          : is_backward || attention.mask || attention.dropout > 0 || attention.flex != nullptr;
  const int64_t widest = is_software  ? kMinColumns
                         : is_crowded ? kBackwardColumns
                                      : kForwardColumns;
  const int64_t spare = device.quirks().rematerializes ? 0 : flex_registers(attention);
  const auto fits = [&](const AttentionTiling& tiling) {
    return registers_of(budget, tiling) + spare <= budget.registers() &&
           shared_bytes_of(tiling) + tiling.common_shared_bytes(attention) <=
               budget.shared_bytes(tiling.threads);
  };
  for (const auto [columns, dim_splits] : kPreferences) {
    if (columns > widest || columns < narrowest) continue;
    shortest.head_dim = padded_head_dim(attention, dim_splits * narrowest);
    shortest.columns = columns;
    shortest.dim_splits = dim_splits;
    // A second row of fragments would double what the functions have in flight.
    if (layout.threads_per_row != 0 && (spare == 0 || shortest.head_dim > kSmallHeadDim)) {
      const AttentionTiling taller = with_more_rows(capabilities, attention, shortest);
      if (fits(taller)) return taller;
    }
    if (fits(shortest)) return shortest;
  }
  return std::nullopt;
}

}  // namespace pumice::ops
