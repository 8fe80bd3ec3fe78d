// arange, linspace and logspace. Each `out` has one dimension, whose size is the number of terms.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// first, first + step, ... For an integer `out`, both must be whole.
void arange(Device& device, Scalar first, Scalar step, const View& out);

// From `first` to `last`, both included.
void linspace(Device& device, double first, double last, const View& out);

// `base` to the power of each term of linspace.
void logspace(Device& device, double first, double last, double base, const View& out);

}  // namespace pumice::ops
