// The driver self-tests: a small workload for each fast tier, which is run with the tier and
// without it. gpu/device/tiers.cpp compares the results, and the times.
#pragma once

#include "gpu/device/self_test.h"
#include "ops/core/view.h"

namespace pumice::ops {

// This is the gpu::StartSelfTest from the time that the library is loaded.
std::unique_ptr<gpu::SelfTest> start_driver_self_test(Device& device, gpu::Tier tier);

}  // namespace pumice::ops
