// The interpolation modes of upsampling and grid_sample. filter.glsl has their weights.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace pumice::ops {

// Lanczos is only for antialiased resizing.
enum class Filter : uint8_t { kNearest, kLinear, kCubic, kLanczos };

// How many pixels a filter reads along one axis.
constexpr int64_t taps_of(Filter filter) {
  return std::array{1, 2, 4, 6}[static_cast<size_t>(filter)];
}

}  // namespace pumice::ops
