// Which thread holds which element of a fragment. Vulkan leaves that to the driver, so it is found
// by trying. See in_registers.glsl.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// Each row is dealt out among a `team` of neighbouring threads, a `run` of columns at a time, and
// the teams take turns at the rows. A thread keeps its elements row by row.
struct FragmentLayout {
  int64_t team;
  int64_t run;
};

// Empty unless the sums and the first factor are both laid out in that way, and alike.
std::optional<FragmentLayout> find_fragment_layout(Device& device, DType dtype);

}  // namespace pumice::ops
