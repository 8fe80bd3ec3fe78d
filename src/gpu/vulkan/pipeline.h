// A compute pipeline: SPIR-V as compiled by the driver.
#pragma once

#include <atomic>
#include <span>
#include <string>

#include "gpu/vulkan/context.h"

namespace pumice::gpu::vulkan {

class Pipeline {
 public:
  // Commands may name a pipeline before it is compiled.
  explicit Pipeline(const Context& context) : context_(context) {}
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // `driver_cache` is what the driver saved when it last compiled this code, or empty. It is
  // replaced by what the driver would save now. A `subgroup_size` of 0 leaves that to the driver.
  void compile(std::span<const uint32_t> spirv, int64_t subgroup_size, std::string& driver_cache);

  // Null unless compile() has succeeded.
  VkPipeline handle() const { return handle_; }
  const Resources& resources() const { return resources_; }

 private:
  Resources read_resources(VkPipeline pipeline) const;

  const Context& context_;
  std::atomic<VkPipeline> handle_ = VK_NULL_HANDLE;
  Resources resources_;
};

// Differs between drivers whose saved pipelines are not interchangeable.
std::string driver_identity(const Context& context);

}  // namespace pumice::gpu::vulkan
