#include "ops/random/parametric.h"

#include "ops/core/assertion/assertion.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops {
namespace {

constexpr int64_t kOperationsPerSample = 500;

// `expression` is GLSL, in terms of the parameters `a` and `b` and the functions of
// rejection_sampling.glsl.
void sample_each(Device& device, gpu::Name name, gpu::Name expression, PhiloxState philox_state,
                 const View& a, const View& b, const View& out) {
  if (out.count() == 0) return;
  const LoopNest nest(std::array{out, a.broadcast_to(out.sizes), b.broadcast_to(out.sizes)},
                      LoopNest::Order::kLogical);
  Launch(device, "ops/random/parametric.comp")
      .label(name)
      .compute_in(out.dtype)
      .define_text("EXPRESSION", expression)
      .write("dst", out)
      .read("in_a", a)
      .read("in_b", b)
      .set_philox(philox_state.seed, philox_state.offset)
      .set_indices("dst_strides", nest.strides(0))
      .set_indices("a_strides", nest.strides(1))
      .set_indices("b_strides", nest.strides(2))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count())
      .arithmetic(nest.count() * kOperationsPerSample)
      .run_threads(nest.count());
}

}  // namespace

void poisson(Device& device, PhiloxState philox_state, const View& rates, const View& out) {
  assert_each(device, rates, "x >= 0", "invalid Poisson rate, expected rate to be non-negative");
  sample_each(device, "poisson", "poisson(a)", philox_state, rates, rates, out);
}

void binomial(Device& device, PhiloxState philox_state, const View& trials,
              const View& probabilities, const View& out) {
  sample_each(device, "binomial", "binomial(a, b)", philox_state, trials, probabilities, out);
}

void gamma(Device& device, PhiloxState philox_state, const View& shapes, const View& out) {
  sample_each(device, "gamma", "math_maximum(gamma(a), MIN_NORMAL)", philox_state, shapes, shapes,
              out);
}

void log_of_gamma(Device& device, PhiloxState philox_state, const View& shapes, const View& out) {
  sample_each(device, "log_of_gamma", "log_of_gamma(a)", philox_state, shapes, shapes, out);
}

void exponential_race(Device& device, PhiloxState philox_state, const View& weights,
                      const View& out) {
  sample_each(device, "race", "a / unit_exponential(next_word())", philox_state, weights, weights,
              out);
}

}  // namespace pumice::ops
