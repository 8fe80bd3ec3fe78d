// Chooses the tile sizes of the FlashAttention kernels, and whether they use matrix units.
#pragma once

#include <optional>

#include "ops/attention/attention.h"
#include "ops/core/matrix_units/fragment_layout.h"

namespace pumice::ops {

enum class AttentionPass : uint8_t { kForward, kBackwardDQ, kBackwardDKV };

// flash_common.glsl says what the rows and columns of a tile are.
struct AttentionTiling {
  int64_t rows;
  int64_t columns;
  int64_t threads;
  int64_t vector_width;
  std::optional<gpu::MatrixShape> fragment;  // empty for the FMA kernel
  std::optional<FragmentLayout> layout;      // if known, scores stay in registers
  bool is_software;  // a software driver, which compiles long unrolled shaders too slowly
};

AttentionTiling choose_attention_tiling(Device& device, const Attention& attention,
                                        AttentionPass pass);

}  // namespace pumice::ops
