#include "ops/attention/operands.h"

#include "gpu/base/arithmetic.h"
#include "gpu/device/quirks.h"

namespace pumice::ops {
namespace {

constexpr int kDropoutBits = 16;  // random bits for each probability

}  // namespace

bool is_like_result(const Attention& attention, const View& view) {
  return view.dtype == attention.query.dtype &&
         view.sizes == Dims{attention.batches(), attention.heads(), attention.queries(),
                            attention.value.sizes[3]};
}

void check_attention(const Attention& attention, const AttentionResult& result) {
  const View& query = attention.query;
  expect(is_attention_dtype(query.dtype) && attention.key.dtype == query.dtype &&
             attention.value.dtype == query.dtype &&
             are_attention_shapes(query.sizes, attention.key.sizes, attention.value.sizes, true),
         "Fused attention cannot take these queries, keys and values");
  if (attention.mask && !is_attention_dtype(attention.mask->dtype)) {
    fail("Fused attention cannot add a mask of type ", name_of(attention.mask->dtype));
  }
  const View& logsumexp = result.logsumexp;
  expect(is_like_result(attention, result.output) && logsumexp.dtype == DType::kFloat32 &&
             logsumexp.is_contiguous() &&
             logsumexp.count() == attention.batches() * attention.heads() * attention.queries(),
         "The result and logsumexp of fused attention do not fit its operands");
}

int64_t padded_head_dim(const Attention& attention, int64_t multiple) {
  return round_up(std::max(attention.key.sizes[3], attention.value.sizes[3]), multiple);
}

void bind_operands(const Device& device, Launch& launch, const Attention& attention,
                   int64_t head_dim, int64_t vector_width,
                   std::initializer_list<const View*> other_views) {
  const auto is_vectorized = [vector_width](const View* view) {
    return view->sizes[3] % vector_width == 0 && view->has_aligned_vectors(3, vector_width);
  };
  launch.define("HEAD_DIM", head_dim)
      .define("PREDICATES_LOADS", device.quirks().predicates_loads)
      .define("VECTOR_WIDTH", vector_width)
      .define("IS_VECTORIZED", is_vectorized(&attention.query) && is_vectorized(&attention.key) &&
                                   is_vectorized(&attention.value) &&
                                   std::ranges::all_of(other_views, is_vectorized))
      .read("query", attention.query)
      .read("key", attention.key)
      .read("value", attention.value)
      .set_indices("query_strides", attention.query.strides)
      .set_indices("key_strides", attention.key.strides)
      .set_indices("value_strides", attention.value.strides)
      .set_index("heads", attention.heads())
      .set_index("gqa_group_size", attention.heads() / attention.key.sizes[1])
      .set_index("queries", attention.queries())
      .set_index("keys", attention.keys())
      .set_int("key_head_dim", attention.key.sizes[3])
      .set_int("value_head_dim", attention.value.sizes[3])
      .set_int("is_causal", attention.is_causal)
      .set_value("scale", attention.scale);
  if (const std::optional<View>& mask = attention.mask) {
    launch.set_indices("mask_strides", mask->strides).read("mask", *mask);
  }
}

void bind_dropout(Launch& launch, const Attention& attention) {
  launch.define("HAS_DROPOUT", attention.dropout > 0);
  if (attention.dropout == 0) return;
  if (attention.philox_on_device) {
    launch.read("philox_state", *attention.philox_on_device);
  } else {
    launch.set_philox(attention.philox_state.seed, attention.philox_state.offset);
  }
  launch.set_int("dropout_threshold", std::llround(std::ldexp(attention.dropout, kDropoutBits)))
      .set_value("dropout_scale", dropout_scale(attention.dropout));
}

int64_t score_gemm_flops(const Attention& attention) {
  return 2 * attention.batches() * attention.heads() * attention.queries() * attention.keys() *
         padded_head_dim(attention, 1);
}

}  // namespace pumice::ops
