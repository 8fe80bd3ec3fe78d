// Asynchronous device-side assertions, which check data without making the host wait.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// `condition` is a GLSL expression of an element `x`. If any element fails it, the next
// synchronisation throws `message`.
void assert_each(Device& device, const View& in, gpu::Name condition, gpu::Name message);

}  // namespace pumice::ops
