// The process's one Vulkan instance, with the validation layer where it is asked for.
#pragma once

#include "gpu/vulkan/api.h"

namespace pumice::gpu::vulkan {

struct Instance {
  VkInstance handle = VK_NULL_HANDLE;
  InstanceFunctions call;
};

// Made at first use and never destroyed: drivers crash when that happens during exit.
const Instance& instance();

// Throws if the validation layer has complained since the last call.
void throw_validation_errors();

}  // namespace pumice::gpu::vulkan
