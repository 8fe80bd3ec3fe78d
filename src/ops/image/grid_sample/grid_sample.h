// grid_sample and its backward pass: samples images and volumes at the points of a grid.
#pragma once

#include "ops/core/view.h"
#include "ops/image/upsample/filter.h"

namespace pumice::ops {

// PyTorch's padding_mode: what lies outside the input. geometry.glsl uses the same numbers.
enum class GridPadding : uint8_t { kZeros, kBorder, kReflection };

struct GridSampling {
  Filter filter = Filter::kLinear;
  GridPadding padding = GridPadding::kZeros;
  bool align_corners = false;

  // Converts ATen's integer codes for the modes.
  static GridSampling from_modes(int64_t interpolation, int64_t padding, bool align_corners);
};

// `input` and `out` are (batch, channels, two or three spatial dimensions), of one float dtype.
// `grid` is (batch, out's spatial dimensions, coordinates): x first, from -1 to 1 across the input.
void grid_sample(Device& device, const View& input, const View& grid, const GridSampling& sampling,
                 const View& out);

// The gradient of the input is accumulated with atomic adds, so it is not deterministic.
void grid_sample_backward_input(Device& device, const View& grad_out, const View& grid,
                                const GridSampling& sampling, const View& grad_in);

void grid_sample_backward_grid(Device& device, const View& grad_out, const View& input,
                               const View& grid, const GridSampling& sampling,
                               const View& grad_grid);

}  // namespace pumice::ops
