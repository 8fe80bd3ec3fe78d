// Whole-number helpers for sizes.
#pragma once

#include <bit>
#include <cstdint>

namespace pumice {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;

constexpr int64_t divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }
constexpr int64_t round_up(int64_t value, int64_t step) { return divide_up(value, step) * step; }

constexpr int64_t power_of_two_from(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
}

constexpr int64_t power_of_two_within(int64_t most) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
}

}  // namespace pumice
