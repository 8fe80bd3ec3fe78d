// Checks data without waiting for it.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// `condition` is GLSL, of an element `x`. If any fails it, the next synchronisation throws
// `message`.
void assert_each(Device& device, const View& in, gpu::Name condition, gpu::Name message);

}  // namespace pumice::ops
