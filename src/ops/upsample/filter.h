// How a value between pixels is made from its neighbours. filter.glsl is the other half.
#pragma once

#include <cstdint>

namespace pumice::ops {

enum class Filter : uint8_t { kNearest, kLinear, kCubic };

// The pixels that a filter reads along one axis.
constexpr int64_t taps_of(Filter filter) {
  return filter == Filter::kNearest ? 1 : filter == Filter::kLinear ? 2 : 4;
}

}  // namespace pumice::ops
