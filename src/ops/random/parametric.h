// Distributions whose parameters differ from element to element, and are broadcast to `out`.
#pragma once

#include "ops/random/random.h"

namespace pumice::ops {

// A negative rate is an error at the next synchronisation.
void poisson(Device& device, PhiloxState philox_state, const View& rates, const View& out);

void binomial(Device& device, PhiloxState philox_state, const View& trials,
              const View& probabilities, const View& out);

// Gamma samples of scale 1, clamped up to the smallest normal number of `out`'s dtype. log_of_gamma
// draws the logarithms of such samples without clamping, since those do not underflow.
void gamma(Device& device, PhiloxState philox_state, const View& shapes, const View& out);
void log_of_gamma(Device& device, PhiloxState philox_state, const View& shapes, const View& out);

// Divides each weight by an Exp(1) sample. The probability that an element comes out largest is
// proportional to its weight.
void exponential_race(Device& device, PhiloxState philox_state, const View& weights,
                      const View& out);

}  // namespace pumice::ops
