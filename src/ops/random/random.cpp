#include "ops/random/random.h"

#include <cmath>

#include "gpu/base/arithmetic.h"
#include "ops/core/assertion/assertion.h"
#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

// The number of 32-bit words in one block of Philox's output.
constexpr int64_t kBlockWords = 4;
constexpr int64_t kOperationsPerBlock = 100;

// A launch of sample.comp, for one of the distributions in distributions.glsl. The caller adds that
// distribution's parameters.
class Sampler : public Launch {
 public:
  Sampler(Device& device, gpu::Name name, gpu::Name distribution, DType computed_in)
      : Launch(device, "ops/random/sample.comp"),
        vector_width_(bytes_of(computed_in) == 8 ? kBlockWords / 2 : kBlockWords) {
    label(name).define(distribution, true).compute_in(computed_in);
  }

  void fill(PhiloxState philox_state, const View& out) {
    if (out.count() == 0) return;
    const LoopNest nest({&out, 1}, LoopNest::Order::kLogical);
    const int64_t blocks = divide_up(out.count(), vector_width_);
    define("VECTOR_WIDTH", vector_width_)
        .define("IS_VECTORIZED", nest.rank() == 1 && nest.vector_width() > 1)
        .write("dst", out)
        .set_philox(philox_state.seed, philox_state.offset)
        .set_indices("strides", nest.strides(0))
        .set_divisors("sizes", nest.sizes())
        .set_index("count", out.count())
        .arithmetic(blocks * kOperationsPerBlock)
        .run_threads(blocks);
  }

 private:
  int64_t vector_width_;
};

void sample_scaled(Device& device, gpu::Name name, gpu::Name distribution, PhiloxState philox_state,
                   double location, double scale, const View& out) {
  const DType dtype = is_float(out.dtype) ? computed_as(out.dtype) : DType::kFloat32;
  Sampler sampler(device, name, distribution, dtype);
  sampler.set_value("location", location).set_value("scale", scale);
  sampler.fill(philox_state, out);
}

}  // namespace

void uniform(Device& device, PhiloxState philox_state, double low, double high, const View& out) {
  Sampler sampler(device, "uniform", "UNIFORM", out.dtype);
  sampler.set_value("low", low).set_value("high", high);
  sampler.fill(philox_state, out);
}

void normal(Device& device, PhiloxState philox_state, double mean, double stddev, const View& out) {
  sample_scaled(device, "normal", "NORMAL", philox_state, mean, stddev, out);
}

void log_normal(Device& device, PhiloxState philox_state, double mean, double stddev,
                const View& out) {
  sample_scaled(device, "log_normal", "LOG_NORMAL", philox_state, mean, stddev, out);
}

void cauchy(Device& device, PhiloxState philox_state, double median, double scale,
            const View& out) {
  sample_scaled(device, "cauchy", "CAUCHY", philox_state, median, scale, out);
}

void exponential(Device& device, PhiloxState philox_state, double rate, const View& out) {
  sample_scaled(device, "exponential", "EXPONENTIAL", philox_state, 0, 1 / rate, out);
}

void geometric(Device& device, PhiloxState philox_state, double probability, const View& out) {
  sample_scaled(device, "geometric", "GEOMETRIC", philox_state, 0, -1 / std::log1p(-probability),
                out);
}

void store_philox_state(Device& device, PhiloxState philox_state, const View& out) {
  Launch(device, "ops/random/store_state.comp")
      .threads(1)
      .set_philox(philox_state.seed, philox_state.offset)
      .write("dst", out)
      .run_groups(1);
}

void random_integers(Device& device, PhiloxState philox_state, int64_t low, uint64_t range,
                     const View& out) {
  Sampler sampler(device, "random_integers", "INTEGERS", DType::kInt64);
  sampler.set_value("low", low).set_uint64("range", range);
  sampler.fill(philox_state, out);
}

void bernoulli(Device& device, PhiloxState philox_state, double probability, const View& out) {
  Sampler sampler(device, "bernoulli", "BERNOULLI", DType::kInt32);
  sampler.set_uint64("threshold", std::llround(std::ldexp(probability, 32)));
  sampler.fill(philox_state, out);
}

void bernoulli(Device& device, PhiloxState philox_state, const View& probabilities,
               const View& out) {
  static const ElementwiseOp& is_below = elementwise_op("lt");
  const DType dtype = computed_as(probabilities.dtype);
  assert_each(device, probabilities, "x >= 0 && x <= 1", "a probability is outside [0, 1]");
  const Scratch uniforms(device, dtype, out.sizes);
  uniform(device, philox_state, 0, 1, uniforms.view());
  elementwise(device, is_below, dtype, {uniforms.view(), probabilities}, out);
}

void dropout(Device& device, PhiloxState philox_state, double probability, const View& input,
             const View& keep_mask, const View& out) {
  const Scalar scale = dropout_scale(probability);
  bernoulli(device, philox_state, 1 - probability, keep_mask);
  static const ElementwiseOp& scale_kept = elementwise_op("dropout");
  elementwise(device, scale_kept, input.dtype, {input, keep_mask, scale}, out);
}

}  // namespace pumice::ops
