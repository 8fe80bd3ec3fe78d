// Finds which thread holds which element of a cooperative-matrix (MMA) fragment. Vulkan leaves that
// to the driver, so a probe kernel finds out, and the result goes in the autotuning cache.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// A `team` of adjacent threads shares each row of a fragment, taking `run` consecutive elements
// each in turn. Consecutive rows go to consecutive teams.
struct FragmentLayout {
  int64_t team;
  int64_t run;
  Dims order;  // for each of a thread's elements, its rank among them in row-major order

  bool operator==(const FragmentLayout&) const = default;
};

// Returns the layout that accumulator and A fragments share. It is empty if they differ, if either
// has no such form, or if a thread's elements are not in row-major order.
std::optional<FragmentLayout> find_fragment_layout(Device& device, DType dtype);

// Returns the layout of a B fragment, taken as N rows of K elements.
std::optional<FragmentLayout> find_b_fragment_layout(Device& device, DType dtype);

}  // namespace pumice::ops
