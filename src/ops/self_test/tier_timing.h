// Times the work that each fast tier is to speed up, so that a slower one can be dropped.
#pragma once

#include <functional>

#include "ops/core/view.h"

namespace pumice::ops {

// Returns the device's time for `work`: the least of several runs, since other programs may be
// using the GPU. It is 0 if the device cannot tell.
double seconds_of(Device& device, const std::function<void()>& work);

// A workload that uses the tier if the device has it, or none if there is no memory for it. It has
// been queued once, so that its kernels are compiling.
std::function<void()> prepare_tier_workload(Device& device, gpu::Tier tier);

}  // namespace pumice::ops
