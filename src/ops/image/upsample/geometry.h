// The scale and the offset that map a resize's outputs to source coordinates, as PyTorch's CPU
// kernels compute them. geometry.glsl is the shader's side.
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
  double centre = 0;                // 0.5 for half-pixel centres, or 0
  DType coordinate_type = DType::kFloat32;
};

ResizeGeometry resize_geometry(const View& input, const Resizing& resizing, const Dims& out_sizes);

// The same for the backward pass, where PyTorch's nearest and cubic kernels ignore some scale
// factors that the forward pass applies.
ResizeGeometry backward_geometry(const View& grad_in, const Resizing& resizing,
                                 const Dims& out_sizes);

// Input pixels for each output pixel, computed in `Real`, like ATen's area_pixel_compute_scale.
template <class Real>
double compute_scale(int64_t from, int64_t to, std::optional<double> factor, bool align_corners) {
  if (align_corners) return to > 1 ? static_cast<Real>(from - 1) / static_cast<Real>(to - 1) : 0;
  if (factor && *factor > 0) return static_cast<Real>(1 / *factor);
  return static_cast<Real>(from) / static_cast<Real>(to);
}

}  // namespace pumice::ops
