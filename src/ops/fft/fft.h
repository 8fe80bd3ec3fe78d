// Discrete Fourier transforms over any dimensions, as ATen's _fft_c2c, _fft_r2c and _fft_c2r define
// them. The result must not overlap the input. float16 computes in float32, and is rounded once.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// What the result is divided by, where n is the product of the lengths. The numbers are ATen's.
enum class FftNormalization : uint8_t { kNone, kByRootN, kByN };

// Throws for a number that is none of those.
FftNormalization fft_normalization(int64_t number);

void fft_c2c(Device& device, const View& in, const Dims& dims, FftNormalization normalization,
             bool is_forward, const View& out);

// Forward. Along the last of `dims`, `out` has all n frequencies or only the first n / 2 + 1.
void fft_r2c(Device& device, const View& in, const Dims& dims, FftNormalization normalization,
             const View& out);

// Inverse. Along the last of `dims` it reads only n / 2 + 1 frequencies, and ignores the imaginary
// parts that a real signal cannot have.
void fft_c2r(Device& device, const View& in, const Dims& dims, FftNormalization normalization,
             const View& out);

// The memory order that PyTorch gives the result, in which the transformed dimensions are
// innermost. `is_real` is for fft_r2c and fft_c2r.
Dims fft_result_order(const View& in, const Dims& dims, bool is_real);

}  // namespace pumice::ops
