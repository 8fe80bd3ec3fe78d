#include "ops/attention/operands.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

constexpr int64_t kWidthStep = 32;

}  // namespace

int64_t padded_width(const Attention& attention) {
  return round_up(std::max(attention.key.sizes[3], attention.value.sizes[3]), kWidthStep);
}

void bind_operands(Launch& launch, const Attention& attention, int64_t run,
                   std::initializer_list<const View*> other_views) {
  const auto has_runs = [run](const View* view) {
    return view->sizes[3] % run == 0 && view->has_aligned_vectors(3, run);
  };
  launch.compute_in(attention.query.dtype)
      .define("WIDTH", padded_width(attention))
      .define("VECTOR_WIDTH", run)
      .define("HAS_RUNS", has_runs(&attention.query) && has_runs(&attention.key) &&
                              has_runs(&attention.value) &&
                              std::ranges::all_of(other_views, has_runs))
      .read("query", attention.query)
      .read("key", attention.key)
      .read("value", attention.value)
      .set_indices("query_strides", attention.query.strides)
      .set_indices("key_strides", attention.key.strides)
      .set_indices("value_strides", attention.value.strides)
      .set_index("heads", attention.heads())
      .set_index("heads_in_group", attention.heads() / attention.key.sizes[1])
      .set_index("queries", attention.queries())
      .set_index("keys", attention.keys())
      .set_int("key_width", attention.key.sizes[3])
      .set_int("value_width", attention.value.sizes[3])
      .set_int("is_causal", attention.is_causal)
      .set_value("scale", attention.scale);
  if (const std::optional<View>& mask = attention.mask) {
    launch.read("mask", *mask).set_indices("mask_strides", mask->strides);
  }
}

int64_t count_operations(const Attention& attention) {
  return 2 * attention.batches() * attention.heads() * attention.queries() * attention.keys() *
         padded_width(attention);
}

}  // namespace pumice::ops
