// Random numbers from the counter-based Philox generator. An element's value depends only on the
// Philox state and on its row-major position, so neither the layout nor the device changes which
// bits it gets.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Selects one sequence of random bits. Each random operator advances the offset by one.
struct PhiloxState {
  uint64_t seed;
  uint64_t offset;
};

// Samples lie in [low, high), even after rounding to the dtype of `out`.
void uniform(Device& device, PhiloxState philox_state, double low, double high, const View& out);

void normal(Device& device, PhiloxState philox_state, double mean, double stddev, const View& out);
void log_normal(Device& device, PhiloxState philox_state, double mean, double stddev,
                const View& out);
void cauchy(Device& device, PhiloxState philox_state, double median, double scale, const View& out);
void exponential(Device& device, PhiloxState philox_state, double rate, const View& out);
void geometric(Device& device, PhiloxState philox_state, double probability, const View& out);

// Stores the seed and the offset in two contiguous int64s, from which a later kernel can draw the
// same numbers. A plan learns its state only as it runs.
void store_philox_state(Device& device, PhiloxState philox_state, const View& out);

// Uniform integers in [low, low + range). A range of 0 stands for 2^64.
void random_integers(Device& device, PhiloxState philox_state, int64_t low, uint64_t range,
                     const View& out);

// Each element is 1 with this probability, and otherwise 0.
void bernoulli(Device& device, PhiloxState philox_state, double probability, const View& out);

// The same, with `probabilities` broadcast to `out`. A probability outside [0, 1] is an error at
// the next synchronisation.
void bernoulli(Device& device, PhiloxState philox_state, const View& probabilities,
               const View& out);

constexpr double dropout_scale(double probability) {
  return probability < 1 ? 1 / (1 - probability) : 0;
}

// Zeroes elements with this probability, and scales up the others, for which `keep_mask` is true.
void dropout(Device& device, PhiloxState philox_state, double probability, const View& input,
             const View& keep_mask, const View& out);

}  // namespace pumice::ops
