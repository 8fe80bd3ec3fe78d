// The matrix exponential, by scaling and squaring a Taylor polynomial.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Both are [batch, n, n]. 16-bit types compute in float32. A matrix with a NaN or an infinity gives
// NaN throughout. Small matrices take one dispatch; larger ones wait to learn their norms.
void matrix_exp(Device& device, const View& a, const View& out);

}  // namespace pumice::ops
