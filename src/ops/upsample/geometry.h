// Where in the input each output of a resize lies. geometry.glsl is the other half.
#pragma once

#include "ops/upsample/upsample.h"

namespace pumice::ops {

// The default is an axis that is copied.
struct ResizedAxis {
  int64_t taps = 1;
  double step = 1;  // input pixels from one output to the next, rounded as the CPU rounds it
};

struct ResizeGeometry {
  std::array<ResizedAxis, 3> axes;  // width first
  double centre = 0;                // where in its pixel an output is taken to be
  DType coordinate_type = DType::kFloat32;
};

ResizeGeometry resize_geometry(const View& input, const Resizing& resizing, const Dims& out_sizes);

}  // namespace pumice::ops
