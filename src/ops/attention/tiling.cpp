#include "ops/attention/tiling.h"

#include <algorithm>

namespace pumice::ops {
namespace {

// Powers of two. The gradients keep two blocks of a tile in registers.
constexpr int64_t kForwardColumns = 64;
constexpr int64_t kBackwardColumns = 32;
constexpr int64_t kLeastColumns = 16;
constexpr int64_t kSubgroups = 4;

// Beyond this width, a thread without matrix units has registers for only half as many rows.
constexpr int64_t kWideHead = 128;

// A software device emulates the matrix units, and needs minutes to compile that for wider heads.
constexpr int64_t kWidestEmulatedHead = 32;

// See cooperative.glsl.
int64_t shared_bytes(const AttentionTiling& tiling, int64_t width) {
  const int64_t tiles = 2 * tiling.columns * (2 * width + 16);
  const int64_t strips = tiling.rows * (4 * tiling.columns + 16);
  const int64_t statistics = 8 * tiling.columns;
  const int64_t dropout = tiling.rows * tiling.columns / 4;
  return tiles + strips + statistics + dropout;
}

// Fragments are whole runs, and from one to four threads share each of their rows.
bool is_usable(const gpu::MatrixShape& shape, int64_t subgroup_size) {
  return shape.rows % 8 == 0 && shape.columns % 8 == 0 && shape.depth % 8 == 0 &&
         subgroup_size >= shape.rows && subgroup_size <= 4 * shape.rows;
}

}  // namespace

AttentionTiling choose_attention_tiling(const gpu::DeviceInfo& device, AttentionPass pass,
                                        DType dtype, int64_t padded_width) {
  const gpu::Capabilities& capabilities = device.capabilities;
  const bool is_software = device.kind == gpu::DeviceKind::kSoftware;
  const int64_t columns = pass == AttentionPass::kForward ? kForwardColumns : kBackwardColumns;
  const std::optional<gpu::MatrixShape> shape = capabilities.matrix_shape(dtype);
  const int64_t threads = kSubgroups * capabilities.subgroup_size;
  if (shape && is_usable(*shape, capabilities.subgroup_size) && threads <= capabilities.threads &&
      (!is_software || padded_width <= kWidestEmulatedHead)) {
    AttentionTiling tiling{.rows = kSubgroups * shape->rows,
                           .columns = is_software ? kLeastColumns : columns,
                           .threads = threads,
                           .run = 8,
                           .fragment = shape,
                           .is_software = is_software};
    const int64_t team = capabilities.subgroup_size / shape->rows;
    for (; tiling.columns >= std::max(kLeastColumns, team * tiling.run); tiling.columns /= 2) {
      if (shared_bytes(tiling, padded_width) <= capabilities.shared_bytes) return tiling;
    }
  }
  // All but the rows are fixed by fma.glsl.
  return {.rows = padded_width > kWideHead ? 32 : 64, .columns = 32, .threads = 128, .run = 4};
}

}  // namespace pumice::ops
