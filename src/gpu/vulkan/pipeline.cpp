#include "gpu/vulkan/pipeline.h"

#include <algorithm>
#include <cctype>

#include "gpu/base/error.h"

namespace pumice::gpu::vulkan {
namespace {

// The objects that are needed only while a pipeline is being made.
class Scaffolding {
 public:
  explicit Scaffolding(const Context& context) : context_(context) {}
  Scaffolding(const Scaffolding&) = delete;
  Scaffolding& operator=(const Scaffolding&) = delete;
  ~Scaffolding() {
    context_.call.DestroyShaderModule(context_.device, module, nullptr);
    context_.call.DestroyPipelineCache(context_.device, cache, nullptr);
  }

  VkShaderModule module = VK_NULL_HANDLE;
  VkPipelineCache cache = VK_NULL_HANDLE;

 private:
  const Context& context_;
};

std::string saved_data(const Context& context, VkPipelineCache cache) {
  size_t bytes = 0;
  if (context.call.GetPipelineCacheData(context.device, cache, &bytes, nullptr) != VK_SUCCESS) {
    return {};
  }
  std::string data(bytes, '\0');
  const VkResult result =
      context.call.GetPipelineCacheData(context.device, cache, &bytes, data.data());
  data.resize(result == VK_SUCCESS ? bytes : 0);
  return data;
}

// Each driver names its pipeline statistics differently. These are NVIDIA's, AMD's, and
// Mesa's for AMD, Intel, Apple and Adreno.
void note_statistic(Resources& resources, std::string name, uint32_t value) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (name == "register count" || name == "vgprs" || name == "numusedvgprs") {
    resources.registers = value;
  } else if (name == "shared memory size" || name == "lds size" || name == "ldsusagesizeinbytes" ||
             name == "workgroup memory size") {
    resources.shared_bytes = value;
  } else if (name == "local memory size" || mentions("scratch") || name == "spill count" ||
             name == "spills" || name == "stp count") {
    resources.spills |= value > 0;
  }
}

}  // namespace

void Pipeline::compile(std::span<const uint32_t> spirv, int64_t subgroup_size,
                       std::string& driver_cache) {
  const Context& context = context_;
  constexpr const char* kDoing = "compiling a kernel";
  const DeviceFunctions& call = context.call;
  Scaffolding made(context);
  const VkShaderModuleCreateInfo module{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = spirv.size_bytes(),
                                        .pCode = spirv.data()};
  made.module = created<VkShaderModule>(kDoing, [&](auto handle) {
    return call.CreateShaderModule(context.device, &module, nullptr, handle);
  });
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                        .initialDataSize = driver_cache.size(),
                                        .pInitialData = driver_cache.data()};
  made.cache = created<VkPipelineCache>(kDoing, [&](auto handle) {
    return call.CreatePipelineCache(context.device, &cache, nullptr, handle);
  });

  VkPipelineShaderStageCreateInfo stage{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
      .module = made.module,
      .pName = "main"};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<uint32_t>(subgroup_size)};
  if (subgroup_size != 0) {
    stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (context.physical.sets_subgroup_size) stage.pNext = &subgroup;
  }
  VkPipelineCreateFlags flags = 0;
  if (context.physical.has_statistics()) flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .flags = flags,
                                         .stage = stage,
                                         .layout = context.pipeline_layout};
  VkPipeline pipeline = created<VkPipeline>(kDoing, [&](auto handle) {
    return call.CreateComputePipelines(context.device, made.cache, 1, &info, nullptr, handle);
  });
  try {
    resources_ = read_resources(pipeline);
    driver_cache = saved_data(context, made.cache);
  } catch (...) {
    call.DestroyPipeline(context.device, pipeline, nullptr);
    throw;
  }
  handle_ = pipeline;
}

Pipeline::~Pipeline() { context_.call.DestroyPipeline(context_.device, handle_, nullptr); }

Resources Pipeline::read_resources(VkPipeline pipeline) const {
  Resources resources;
  if (!context_.physical.has_statistics()) return resources;
  const VkPipelineInfoKHR whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  uint32_t executables = 0;
  check(context_.call.GetPipelineExecutablePropertiesKHR(context_.device, &whole, &executables,
                                                         nullptr),
        "reading a kernel's statistics");
  if (executables == 0) return resources;
  const VkPipelineExecutableInfoKHR kernel{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                           .pipeline = pipeline};
  const auto statistics = enumerate<VkPipelineExecutableStatisticKHR>(
      "reading a kernel's statistics",
      [&](auto count, auto items) {
        return context_.call.GetPipelineExecutableStatisticsKHR(context_.device, &kernel, count,
                                                                items);
      },
      {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  for (const VkPipelineExecutableStatisticKHR& statistic : statistics) {
    if (statistic.format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR) continue;
    // NVIDIA's driver leaves rubbish in the upper half of one statistic.
    note_statistic(resources, statistic.name, static_cast<uint32_t>(statistic.value.u64));
  }
  return resources;
}

std::string driver_identity(const Context& context) {
  const VkPhysicalDeviceProperties& properties = context.physical.properties;
  std::string identity =
      concat(properties.vendorID, ' ', properties.deviceID, ' ', properties.driverVersion);
  for (const int byte : properties.pipelineCacheUUID) identity += concat(' ', byte);
  return identity;
}

}  // namespace pumice::gpu::vulkan
