// Which thread holds which element of a fragment. Vulkan leaves that to the driver, so it is found
// by trying.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// Each line is dealt out among a `team` of neighbouring threads, a `run` of elements at a time, and
// the teams take turns at the lines.
struct FragmentLayout {
  int64_t team;
  int64_t run;
  Dims order;  // for each element of a thread, its number if they were counted line by line

  bool operator==(const FragmentLayout&) const = default;
};

// Empty unless the rows of the sums and of the first factor are both dealt out in that way, alike,
// and kept line by line.
std::optional<FragmentLayout> find_fragment_layout(Device& device, DType dtype);

// Of the second factor, whose lines are its columns.
std::optional<FragmentLayout> find_b_fragment_layout(Device& device, DType dtype);

}  // namespace pumice::ops
