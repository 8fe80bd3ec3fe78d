// From a kernel's GLSL to its pipeline, by way of the disk cache.
#pragma once

#include <cstdint>
#include <string>

namespace pumice::gpu {

namespace vulkan {
class Context;
class Pipeline;
}  // namespace vulkan

struct KernelSource {
  std::string name;
  std::string glsl;
  int64_t subgroup_size;
  bool uses_float16;  // the hardware's conversions
};

// Thread-safe. Once a process has spent some seconds on this, it tells the user why.
void build_pipeline(const vulkan::Context& context, const KernelSource& source,
                    vulkan::Pipeline& pipeline);

}  // namespace pumice::gpu
