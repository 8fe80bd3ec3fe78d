// The loop behind operators whose output is a weighted sum of inputs, with taps and weights that
// are found along each spatial axis apart. separable.glsl is the other half.
#pragma once

#include <array>

#include "ops/core/view.h"

namespace pumice::ops::separable {

// The dimensions of the views that the shader gets.
constexpr int kX = 0;
constexpr int kY = 1;
constexpr int kZ = 2;
constexpr int kChannel = 3;
constexpr int kBatch = 4;

// Those dimensions, from (batch, channels, one to three spatial dimensions).
View width_first(const View& view);

// Scratch with width-first sizes, seen with x innermost, or the channels if `like` has them so.
View laid_out_like(const View& like, const Scratch& scratch);

struct Work {
  std::array<bool, 3>
      is_filtered{};            // along any other axis, an output sees only its own coordinate
  int64_t taps_in_flight = 1;   // along x
  int64_t taps_per_output = 1;  // roughly
};

// Binds two width-first views as `src` and `dst`, and runs a shader that includes separable.glsl.
void run(Launch& launch, View src, View dst, const Work& work);

}  // namespace pumice::ops::separable
