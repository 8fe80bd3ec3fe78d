// Asynchronous device-side assertions, which check data without making the host wait.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// `condition` is a GLSL expression of an element `x`. If any element fails it, the next
// synchronisation throws `message`.
void assert_each(Device& device, const View& in, gpu::Name condition, gpu::Name message);

// The dispatches of a replay share one fault record. This stores in the bool `out` whether those
// that have finished reported nothing.
void store_whether_faultless(Device& device, const View& out);

}  // namespace pumice::ops
