#include "ops/attention/tile_sizes.h"

#include <algorithm>

#include "ops/attention/operands.h"

namespace pumice::ops {
namespace {

// Powers of two. The gradients keep two blocks of a tile in registers.
constexpr int64_t kForwardColumns = 64;
constexpr int64_t kBackwardColumns = 32;
constexpr int64_t kMinColumns = 16;
constexpr int64_t kSubgroups = 4;
constexpr int64_t kGroupsPerUnit = 4;
constexpr int64_t kNarrowHead = 64;

// Beyond this width, a thread without matrix units has registers for only half as many rows.
constexpr int64_t kWideHead = 128;

// A software device emulates the matrix units, and needs minutes to compile that for wider heads.
constexpr int64_t kWidestEmulatedHead = 32;

// See cooperative.glsl.
constexpr int64_t kChunk = 32;

int64_t shared_bytes(const AttentionTiling& tiling, int64_t width) {
  const int64_t tiles = 2 * tiling.columns * (2 * width + 16);
  const int64_t strip_columns = tiling.layout ? std::min(tiling.columns, kChunk) : tiling.columns;
  const int64_t strips = tiling.rows * (4 * strip_columns + 16);
  const int64_t statistics = 8 * tiling.columns;
  const int64_t dropout = tiling.rows * tiling.columns / 4;
  return (tiling.layout ? std::max(tiles, strips) : tiles + strips) + statistics + dropout;
}

// Fragments are whole runs, and from one to four threads share each of their rows.
bool is_usable(const gpu::MatrixShape& shape, int64_t subgroup_size) {
  return shape.m % 8 == 0 && shape.n % 8 == 0 && shape.k % 8 == 0 && subgroup_size >= shape.m &&
         subgroup_size <= 4 * shape.m;
}

// More rows share each tile of the other side, if that still leaves enough workgroups. A subgroup
// has registers for a second fragment only in the forward pass of a narrow head.
void add_rows(const gpu::Capabilities& capabilities, const Attention& attention, AttentionPass pass,
              AttentionTiling& tiling) {
  const View& own = pass == AttentionPass::kKeyGradient ? attention.key : attention.query;
  const int64_t groups = own.sizes[0] * own.sizes[1] * divide_up(own.sizes[2], 2 * tiling.rows);
  if (own.sizes[2] <= tiling.rows || groups < kGroupsPerUnit * capabilities.compute_units) return;
  if (padded_width(attention) <= kNarrowHead) {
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
  const int64_t width = padded_width(attention);
  const bool is_software = device.info().kind == gpu::DeviceKind::kSoftware;
  const std::optional<gpu::MatrixShape> shape = capabilities.matrix_shape(dtype);
  const int64_t threads = kSubgroups * capabilities.subgroup_size;
  if (!shape || !is_usable(*shape, capabilities.subgroup_size) || threads > capabilities.threads ||
      (is_software && width > kWidestEmulatedHead) || !device.has(gpu::Tier::kCooperativeMatrix)) {
    return std::nullopt;
  }
  const int64_t columns = pass == AttentionPass::kForward ? kForwardColumns : kBackwardColumns;
  AttentionTiling tiling{.rows = kSubgroups * shape->m,
                         .columns = is_software ? kMinColumns : columns,
                         .threads = threads,
                         .run = 8,
                         .fragment = shape,
                         .layout = find_fragment_layout(device, dtype),
                         .is_software = is_software};
  if (tiling.layout) add_rows(capabilities, attention, pass, tiling);
  const int64_t team = capabilities.subgroup_size / shape->m;
  for (; tiling.columns >= std::max(kMinColumns, team * tiling.run); tiling.columns /= 2) {
    if (shared_bytes(tiling, width) <= capabilities.shared_bytes) return tiling;
  }
  return std::nullopt;
}

}  // namespace

AttentionTiling choose_attention_tiling(Device& device, const Attention& attention,
                                        AttentionPass pass) {
  if (const auto tiling = cooperative_tiling(device, attention, pass)) return *tiling;
  // All but the rows are fixed by fma.glsl.
  return {.rows = padded_width(attention) > kWideHead ? 32 : 64,
          .columns = 32,
          .threads = 128,
          .run = 4};
}

}  // namespace pumice::ops
