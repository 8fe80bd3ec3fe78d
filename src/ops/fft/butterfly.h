// Writes the DFT of a few points as straight-line GLSL, with its roots of unity as literals.
#pragma once

#include <string>

#include "gpu/base/dtype.h"

namespace pumice::ops::fft {

// Defines `void butterfly_RADIX(inout T x[RADIX])`, where T is the complex `dtype`.
std::string butterfly_source(int64_t radix, DType dtype);

}  // namespace pumice::ops::fft
