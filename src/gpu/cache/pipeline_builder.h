// From a kernel's GLSL to its pipeline, by way of the disk cache.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gpu/device/capabilities.h"

namespace pumice::gpu {

namespace vulkan {
class Context;
class Pipeline;
}  // namespace vulkan

struct KernelSource {
  std::string name;
  std::string glsl;
  int64_t subgroup_size;
  bool uses_float16;                         // the hardware's conversions
  std::optional<Capabilities> held_to = {};  // for a user's kernel, which may ask for too much
};

// Thread-safe. Once a process has spent some seconds on this, it tells the user why.
void build_pipeline(const vulkan::Context& context, const KernelSource& source,
                    vulkan::Pipeline& pipeline);

}  // namespace pumice::gpu
