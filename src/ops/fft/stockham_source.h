// Writes the part of stockham.comp that depends on its tiling: the butterflies, the list of stages,
// and for each exchange a layout of shared memory that avoids bank conflicts.
#pragma once

#include "ops/fft/tiling.h"

namespace pumice::ops::fft {

// For Launch::add_source. `tiling` comes from find_tiling(). Each text is written only once.
gpu::Name stockham_source(const Tiling& tiling, const Transform& transform);

}  // namespace pumice::ops::fft
