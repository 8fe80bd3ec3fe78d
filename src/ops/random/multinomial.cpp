#include "ops/random/multinomial.h"

#include "ops/core/assertion/assertion.h"
#include "ops/random/parametric.h"
#include "ops/reduction/scan/scan.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::ops {
namespace {

void require_weights(Device& device, const View& weights) {
  assert_each(device, weights, "x >= 0 && !isinf(x)",
              "probability tensor contains either `inf`, `nan` or element < 0");
}

// `row_summary` has an element for each row, which is zero only if all of the row's weights are.
void require_some_weight(Device& device, const View& row_summary) {
  assert_each(device, row_summary, "x > 0",
              "invalid multinomial distribution (sum of probabilities <= 0)");
}

}  // namespace

void randperm(Device& device, PhiloxState philox_state, const View& out) {
  // Equal keys would keep their order, but among 64-bit ones they are too rare to matter.
  const Scratch keys(device, DType::kInt64, out.sizes);
  const Scratch sorted(device, DType::kInt64, out.sizes);
  random_integers(device, philox_state, 0, 0, keys.view());
  sort(device, keys.view(), 0, Direction::kAscending, sorted.view(), out);
}

void multinomial_with_replacement(Device& device, PhiloxState philox_state, const View& weights,
                                  const View& out) {
  if (out.count() == 0) return;
  const int64_t categories = weights.sizes[1];
  const DType dtype = computed_as(weights.dtype);
  require_weights(device, weights);
  const Scratch cdf(device, dtype, weights.sizes);
  const Scratch uniforms(device, dtype, out.sizes);
  scan(device, kCumsum, weights, 1, cdf.view());
  uniform(device, philox_state, 0, 1, uniforms.view());
  require_some_weight(device, cdf.view().selected(1, categories - 1));
  Launch(device, "ops/random/multinomial.comp")
      .label("categories")
      .read("weights", weights)
      .read("cdf", cdf.view())
      .read("uniforms", uniforms.view())
      .write("dst", out)
      .set_indices("weights_strides", weights.strides)
      .set_indices("dst_strides", out.strides)
      .set_index("categories", categories)
      .set_divisor("samples", out.sizes[1])
      .set_index("count", out.count())
      .run_threads(out.count());
}

// An exponential race, which is equivalent to the Gumbel top-k trick: the indices of the largest
// values of weight / Exp(1) are a sample without replacement.
void multinomial_without_replacement(Device& device, PhiloxState philox_state, const View& weights,
                                     const View& out) {
  if (out.count() == 0) return;
  const DType dtype = computed_as(weights.dtype);
  require_weights(device, weights);
  const Scratch race_keys(device, dtype, weights.sizes);
  const Scratch top_keys(device, dtype, out.sizes);
  exponential_race(device, philox_state, weights, race_keys.view());
  sort(device, race_keys.view(), 1, Direction::kDescending, top_keys.view(), out);
  require_some_weight(device, top_keys.view().selected(1, 0));
}

}  // namespace pumice::ops
