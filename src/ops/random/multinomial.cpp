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

// `evidence` has an element for each row, which is zero only if all of the row's weights are.
void require_some_weight(Device& device, const View& evidence) {
  assert_each(device, evidence, "x > 0",
              "invalid multinomial distribution (sum of probabilities <= 0)");
}

}  // namespace

void permutation(Device& device, PhiloxState philox_state, const View& out) {
  // Equal keys would keep their order, but among 64-bit ones they are too rare to matter.
  const Scratch keys(device, DType::kInt64, out.sizes);
  const Scratch sorted(device, DType::kInt64, out.sizes);
  random_integers(device, philox_state, 0, 0, keys.view());
  sort(device, keys.view(), 0, Direction::kAscending, sorted.view(), out);
}

void choose_each(Device& device, PhiloxState philox_state, const View& weights, const View& out) {
  if (out.count() == 0) return;
  const int64_t categories = weights.sizes[1];
  const DType dtype = computed_as(weights.dtype);
  require_weights(device, weights);
  const Scratch sums(device, dtype, weights.sizes);
  const Scratch fractions(device, dtype, out.sizes);
  scan(device, kCumsum, weights, 1, sums.view());
  uniform(device, philox_state, 0, 1, fractions.view());
  require_some_weight(device, sums.view().selected(1, categories - 1));
  Launch(device, "ops/random/multinomial.comp")
      .label("categories")
      .read("weights", weights)
      .read("sums", sums.view())
      .read("fractions", fractions.view())
      .write("dst", out)
      .set_indices("weights_strides", weights.strides)
      .set_indices("dst_strides", out.strides)
      .set_index("categories", categories)
      .set_divisor("samples", out.sizes[1])
      .set_index("count", out.count())
      .run_threads(out.count());
}

void choose_distinct(Device& device, PhiloxState philox_state, const View& weights,
                     const View& out) {
  if (out.count() == 0) return;
  const DType dtype = computed_as(weights.dtype);
  require_weights(device, weights);
  const Scratch speeds(device, dtype, weights.sizes);
  const Scratch fastest(device, dtype, out.sizes);
  race(device, philox_state, weights, speeds.view());
  sort(device, speeds.view(), 1, Direction::kDescending, fastest.view(), out);
  require_some_weight(device, fastest.view().selected(1, 0));
}

}  // namespace pumice::ops
