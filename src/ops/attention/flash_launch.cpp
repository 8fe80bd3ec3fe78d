#include "ops/attention/flash_launch.h"

#include <cmath>

#include "gpu/base/arithmetic.h"
#include "ops/attention/operands.h"

namespace pumice::ops {
namespace {

using Pass = AttentionPass;

constexpr int64_t kMaskVectorWidth = 4;
constexpr int kDropoutBits = 16;  // random bits for each probability; see dropout.glsl

// DEFERS_SCALE takes the row max of unscaled scores, so it needs a scale that is safely positive.
constexpr double kMinDeferredScale = 1e-9;

gpu::Name label_of(Pass pass, bool is_cooperative) {
  if (pass == Pass::kForward) {
    return is_cooperative ? gpu::Name("attention_cooperative") : "attention_fma";
  }
  return is_cooperative ? gpu::Name("attention_backward_cooperative") : "attention_backward_fma";
}

}  // namespace

FlashLaunch::FlashLaunch(Device& device, const Attention& attention, Pass pass, const View& out,
                         std::initializer_list<const View*> other_views)
    : Launch(device, pass == Pass::kForward ? gpu::Name("ops/attention/flash_forward.comp")
                                            : "ops/attention/flash_backward.comp") {
  const AttentionTiling tiling = choose_attention_tiling(device, attention, pass);
  groups_ = out.sizes[0] * out.sizes[1] * divide_up(out.sizes[2], tiling.rows);
  const int64_t gemms = pass == Pass::kForward ? 2 : 4;
  label(label_of(pass, tiling.fragment.has_value()))
      .use_subgroups()
      .threads(tiling.threads)
      .define("IS_DKV_PASS", pass == Pass::kBackwardDKV)
      .define("DEFERS_SCALE", pass == Pass::kForward && tiling.fragment && !attention.mask &&
                                  attention.scale > kMinDeferredScale)
      .define("ROWS", tiling.rows)
      .define("COLUMNS", tiling.columns)
      .write("dst", out)
      .set_indices("dst_strides", out.strides)
      .arithmetic(gemms * score_gemm_flops(attention) /
                  (tiling.fragment ? gpu::kMatrixUnitSpeedup : 1));
  if (tiling.fragment) {
    define("IS_SOFTWARE", tiling.is_software)
        .define("LAYOUT_THREADS_PER_ROW", tiling.layout ? tiling.layout->threads_per_row : 0)
        .define("LAYOUT_VECTOR_WIDTH", tiling.layout ? tiling.layout->vector_width : 0)
        .define("FRAGMENT_M", tiling.fragment->m)
        .define("FRAGMENT_N", tiling.fragment->n)
        .define("FRAGMENT_K", tiling.fragment->k);
  }
  if (attention.mask) {
    const int64_t width =
        tiling.layout ? std::min(kMaskVectorWidth, tiling.layout->vector_width) : kMaskVectorWidth;
    const bool is_vectorized = pass != Pass::kBackwardDKV && attention.keys() % width == 0 &&
                               attention.mask->has_aligned_vectors(3, width);
    define("MASK_VECTOR_WIDTH", is_vectorized ? width : 1);
  }
  bind_operands(*this, attention, tiling.vector_width, other_views);
  bind_dropout(attention);
}

void FlashLaunch::bind_dropout(const Attention& attention) {
  define("HAS_DROPOUT", attention.dropout > 0);
  if (attention.dropout == 0) return;
  set_philox(attention.philox_state.seed, attention.philox_state.offset)
      .set_int("dropout_threshold", std::llround(std::ldexp(attention.dropout, kDropoutBits)))
      .set_value("dropout_scale", dropout_scale(attention.dropout));
}

}  // namespace pumice::ops
