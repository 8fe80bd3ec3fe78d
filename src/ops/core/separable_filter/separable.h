// A separable filter: each output is a weighted sum of inputs, with taps and weights that are found
// along each spatial axis independently. It serves antialiased and uint8 resizing, padding, and the
// backward passes of resizing and padding. separable.glsl is the shader's side.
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

// Reorders (batch, channels, one to three spatial dimensions) into those five dimensions.
View width_first(const View& view);

// Views width-first scratch in the memory format of `like`: channels-last, or else planar.
View laid_out_like(const View& like, const Scratch& scratch);

// Which axes are filtered, and how many taps to expect.
struct Work {
  std::array<bool, 3> is_filtered{};  // any other axis is copied
  int64_t taps_in_flight = 1;         // loads along x that are issued together
  int64_t taps_per_output = 1;        // an estimate, for the length of a submit
};

// Binds two width-first views as `src` and `dst`, and runs a shader that includes separable.glsl.
void run(Launch& launch, View src, View dst, const Work& work);

}  // namespace pumice::ops::separable
