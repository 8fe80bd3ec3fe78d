// Where in the input each output of a resize lies. geometry.glsl is the other half.
#pragma once

#include "ops/image/upsample/upsample.h"

namespace pumice::ops {

// Below this, float32 holds every coordinate of an enlargement by a power of two exactly.
constexpr int64_t kMaxExactSize = int64_t{1} << 22;

// The default is an axis that is copied.
struct ResizedAxis {
  int64_t taps = 1;
  double scale = 1;  // input pixels from one output to the next, rounded as the CPU rounds it
};

struct ResizeGeometry {
  std::array<ResizedAxis, 3> axes;  // width first
  double centre = 0;                // where in its pixel an output is taken to be
  DType coordinate_type = DType::kFloat32;
};

ResizeGeometry resize_geometry(const View& input, const Resizing& resizing, const Dims& out_sizes);

// Nearly the same. PyTorch's gradients of the nearest and cubic filters ignore some scale factors
// that the resize itself heeds.
ResizeGeometry backward_geometry(const View& grad_in, const Resizing& resizing,
                                 const Dims& out_sizes);

// Input pixels from one output to the next, worked out in `Real`.
template <class Real>
double compute_scale(int64_t from, int64_t to, std::optional<double> factor, bool align_corners) {
  if (align_corners) return to > 1 ? static_cast<Real>(from - 1) / static_cast<Real>(to - 1) : 0;
  if (factor && *factor > 0) return static_cast<Real>(1 / *factor);
  return static_cast<Real>(from) / static_cast<Real>(to);
}

}  // namespace pumice::ops
