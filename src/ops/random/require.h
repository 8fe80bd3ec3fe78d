// Checks a distribution's parameters on the device, without waiting for it.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// The next synchronisation throws `message` unless `condition`, GLSL of an element `a`, holds for
// all of `values`.
void require(Device& device, const View& values, gpu::Name condition, gpu::Name message);

}  // namespace pumice::ops
