// How the tiled kernels cut up the scores, and whether they use the matrix units.
#pragma once

#include <optional>

#include "ops/attention/attention.h"
#include "ops/core/matrix_units/fragment_layout.h"

namespace pumice::ops {

enum class AttentionPass : uint8_t { kForward, kQueryGradient, kKeyGradient };

// See tiles.glsl.
struct AttentionTiling {
  int64_t rows;
  int64_t columns;
  int64_t threads;
  int64_t run;
  std::optional<gpu::MatrixShape> fragment;
  std::optional<FragmentLayout> layout;
  bool is_software;  // which takes far too long to compile a long shader
};

AttentionTiling choose_attention_tiling(Device& device, const Attention& attention,
                                        AttentionPass pass);

}  // namespace pumice::ops
