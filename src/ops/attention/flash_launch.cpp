#include "ops/attention/flash_launch.h"

#include "gpu/compiler/call_depth.h"
#include "ops/attention/flex/blocks.h"
#include "ops/attention/flex/function_source.h"
#include "ops/attention/key_spans.h"
#include "ops/attention/operands.h"

namespace pumice::ops {
namespace {

using Pass = AttentionPass;

constexpr int64_t kMaskVectorWidth = 4;
constexpr int64_t kBandGroupsPerUnit = 8;

// DEFERS_SCALE takes the row max of unscaled scores, so it needs a scale that is safely positive.
constexpr double kMinDeferredScale = 1e-9;

gpu::Name label_of(Pass pass, bool is_cooperative) {
  if (pass == Pass::kForward) {
    return is_cooperative ? gpu::Name("attention_cooperative") : "attention_fma";
  }
  return is_cooperative ? gpu::Name("attention_backward_cooperative") : "attention_backward_fma";
}

gpu::Name flex_label_of(Pass pass, bool is_cooperative) {
  return gpu::Name::interned(concat("attention_flex_", pass == Pass::kForward ? "" : "backward_",
                                    is_cooperative ? "cooperative" : "fma"));
}

void define_gemms(Launch& launch, const FmaTiling& gemms) {
  launch.define("THREADS_PER_ROW", gemms.threads_per_row)
      .define("SCORE_TILE_K", gemms.score_tile_k)
      .define("OUTPUT_TILE_K", gemms.output_tile_k)
      .define("PART_WIDTH", gemms.part_width)
      .define("DEFEATS_HOISTING", gemms.defeats_hoisting)
      .define("PACKS", gemms.packs)
      .define("HAS_DOT", gemms.has_dot)
      .define("UNROLLS_K_TILE", gemms.unrolls_k_tile);
}

void define_gemms(Launch& launch, const CooperativeTiling& gemms) {
  launch.define("IS_SOFTWARE", gemms.is_software)
      .define("TRANSPOSES_TILES", gemms.transposes_tiles)
      .define("LAYOUT_THREADS_PER_ROW", gemms.layout.threads_per_row)
      .define("LAYOUT_VECTOR_WIDTH", gemms.layout.vector_width)
      .define("LAYOUT_IS_TRANSPOSED", gemms.layout.is_transposed)
      .define("LAYOUT_IS_REPLICATED", gemms.layout.is_replicated)
      .define("FRAGMENT_M", gemms.fragment.m)
      .define("FRAGMENT_N", gemms.fragment.n)
      .define("FRAGMENT_K", gemms.fragment.k);
}

int64_t mask_vector_width(const Attention& attention, const View& mask,
                          const AttentionTiling& tiling) {
  int64_t width = kMaskVectorWidth;
  const auto* cooperative = std::get_if<CooperativeTiling>(&tiling.gemms);
  if (cooperative != nullptr && cooperative->layout.threads_per_row != 0) {
    width = std::min(width, cooperative->layout.vector_width);
  }
  const bool is_vectorized = tiling.pass != Pass::kBackwardDKV && attention.keys() % width == 0 &&
                             mask.has_aligned_vectors(3, width);
  return is_vectorized ? width : 1;
}

// Where a mask gives tiles unequal work, the longest should start first across several heads. More
// heads than fill the device a few times would only compete for its cache.
int64_t band_heads_of(const Device& device, const Attention& attention,
                      const AttentionTiling& tiling) {
  if (!attention.is_causal && !attention.key_spans && attention.flex == nullptr) return 1;
  const View& owned = tiling.pass == Pass::kBackwardDKV ? attention.key : attention.query;
  const int64_t heads = owned.sizes[0] * owned.sizes[1];
  const int64_t groups = kBandGroupsPerUnit * device.capabilities().compute_units;
  int64_t band = groups * heads / std::max<int64_t>(tiling.count_groups(attention), 1);
  for (band = std::max<int64_t>(std::min(band, heads), 1); heads % band != 0;) --band;
  return band;
}

}  // namespace

FlashLaunch::FlashLaunch(Device& device, const Attention& attention, const AttentionTiling& tiling,
                         const View& out, std::initializer_list<const View*> other_views)
    : Launch(device, tiling.pass == Pass::kForward ? gpu::Name("ops/attention/flash_forward.comp")
                                                   : "ops/attention/flash_backward.comp"),
      groups_(tiling.count_groups(attention)) {
  const Pass pass = tiling.pass;
  const auto* cooperative = std::get_if<CooperativeTiling>(&tiling.gemms);
  const bool is_cooperative = cooperative != nullptr;
  const bool scales_operands = is_cooperative && cooperative->scales_operands;
  const DType dtype = attention.query.dtype;
  const Flex* flex = attention.flex;
  const bool changes_scores = attention.mask || (flex != nullptr && flex->score);
  const int64_t gemms = score_gemms_of(pass) * tiling.dim_splits + outputs_of(pass);
  label(label_of(pass, is_cooperative))
      .use_subgroups()
      .threads(tiling.threads)
      .compute_in(scales_operands ? DType::kFloat16 : dtype)
      .define("IS_DKV_PASS", pass == Pass::kBackwardDKV)
      .define("SCALES_OPERANDS", scales_operands)
      .define("DEFERS_SCALE", pass == Pass::kForward && dtype != DType::kFloat32 &&
                                  !changes_scores && attention.scale > kMinDeferredScale)
      .define("ROWS", tiling.rows)
      .define("COLUMNS", tiling.columns)
      .define("DIM_SPLITS", tiling.dim_splits)
      .set_index("band_heads", band_heads_of(device, attention, tiling))
      .write("dst", out)
      .set_indices("dst_strides", out.strides)
      .arithmetic(gemms * score_gemm_flops(attention) /
                  (is_cooperative ? gpu::kMatrixUnitSpeedup : 1));
  std::visit([&](const auto& kind) { define_gemms(*this, kind); }, tiling.gemms);
  if (attention.mask) {
    define("MASK_VECTOR_WIDTH", mask_vector_width(attention, *attention.mask, tiling));
  }
  const bool is_16_bits_wide = is_cooperative || std::get<FmaTiling>(tiling.gemms).packs;
  bind_operands(device, *this, attention, tiling.head_dim, is_16_bits_wide ? 8 : 4, other_views);
  bind_dropout(*this, attention);
  bind_key_spans(*this, attention);
  if (flex == nullptr) return;
  label(flex_label_of(pass, is_cooperative));
  if (is_cooperative) define(gpu::kLimitsCallDepth, 1);
  tile_lists_.emplace(bind_tile_lists(device, *this, attention, tiling));
  bind_flex_functions(*this, *flex, pass, attention.scores());
}

}  // namespace pumice::ops
