// Tables of roots of unity. Kernels make them at each call, so a plan holds nothing but launches.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops::fft {

// Binds the arguments of roots.glsl, after Launch::compute_in(dtype).
void set_root_order(Launch& launch, DType dtype, int64_t order);

// For the stages of a Stockham transform, as twiddles.comp lays them out.
Scratch make_twiddles(Device& device, DType dtype, const Dims& radices);

// `chirp` has the signal's length, and `taps` that of the convolution.
void fill_chirp(Device& device, const View& chirp, const View& taps);

}  // namespace pumice::ops::fft
