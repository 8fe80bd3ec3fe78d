// Distributions whose parameters differ from element to element, and are broadcast to `out`.
#pragma once

#include "ops/random/random.h"

namespace pumice::ops {

// A negative rate is reported.
void poisson(Device& device, PhiloxState philox_state, const View& rates, const View& out);

void binomial(Device& device, PhiloxState philox_state, const View& trials, const View& chances,
              const View& out);

// Of scale 1, and no less than the least normal number of `out`'s dtype.
void gamma(Device& device, PhiloxState philox_state, const View& shapes, const View& out);
void log_of_gamma(Device& device, PhiloxState philox_state, const View& shapes, const View& out);

// Each weight over a unit exponential. An element is the largest in proportion to its weight.
void race(Device& device, PhiloxState philox_state, const View& weights, const View& out);

}  // namespace pumice::ops
