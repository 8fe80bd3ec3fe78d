// Chooses the algorithm for a batch of one-dimensional transforms, and runs it.
#pragma once

#include "ops/fft/signals.h"

namespace pumice::ops::fft {

// Both sides are complex, or else one is real and the other Hermitian. Complex sides may be the
// same view. There is at least one signal.
void transform(Device& device, const Transform& whole);

}  // namespace pumice::ops::fft
