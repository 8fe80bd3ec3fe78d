// Saves each kernel in the folder that PUMICE_SIMULATOR_KERNELS names, and spoils chosen ones.
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <span>
#include <string>

#include "controls.h"
#include "faults.h"

namespace pumice::simulator {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpCapability = 2 << 16 | 17;

std::atomic<uint32_t> broken_capability = UINT32_MAX;
std::atomic<bool> refuses_broken = false;

std::mutex& mutex = *new std::mutex;
auto& is_spoilt = *new std::map<const void*, bool>;  // modules, pipelines and command buffers

void mark(const void* handle, bool spoilt) {
  const std::lock_guard lock(mutex);
  is_spoilt[handle] = spoilt;
}

bool is_marked(const void* handle) {
  const std::lock_guard lock(mutex);
  return is_spoilt[handle];
}

bool declares(std::span<const uint32_t> code, uint32_t capability) {
  for (size_t at = kHeaderWords; code[at] == kOpCapability; at += 2) {
    if (code[at + 1] == capability) return true;
  }
  return false;
}

void save(std::string_view code) {
  const char* folder = std::getenv("PUMICE_SIMULATOR_KERNELS");
  if (folder == nullptr) return;
  const std::string name = std::to_string(std::hash<std::string_view>()(code)) + ".spv";
  std::ofstream(std::filesystem::path(folder) / name, std::ios::binary) << code;
}

VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkShaderModule* module) {
  save({reinterpret_cast<const char*>(info->pCode), info->codeSize});
  const VkResult result =
      SIMULATOR_CALL_OR_FAIL(CreateShaderModule, device, info, callbacks, module);
  mark(*module, declares({info->pCode, info->codeSize / sizeof(uint32_t)}, broken_capability));
  return result;
}

// Pumice makes one at a time.
VkResult create_pipeline(VkDevice device, VkPipelineCache cache, uint32_t count,
                         const VkComputePipelineCreateInfo* info,
                         const VkAllocationCallbacks* callbacks, VkPipeline* pipeline) {
  const bool spoilt = is_marked(info->stage.module);
  *pipeline = VK_NULL_HANDLE;
  if (spoilt && refuses_broken) return VK_ERROR_UNKNOWN;
  const VkResult result = SIMULATOR_CALL_OR_FAIL(CreateComputePipelines, device, cache, count, info,
                                                 callbacks, pipeline);
  mark(*pipeline, spoilt);
  return result;
}

void bind_pipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  mark(commands, is_marked(pipeline));
  beneath(commands).CmdBindPipeline(commands, point, pipeline);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (!is_marked(commands)) beneath(commands).CmdDispatch(commands, x, y, z);
}

}  // namespace

void add_shader_hooks(Hooks& hooks) {
  SIMULATOR_HOOK(CreateShaderModule, create_module);
  SIMULATOR_HOOK(CreateComputePipelines, create_pipeline);
  SIMULATOR_HOOK(CmdBindPipeline, bind_pipeline);
  SIMULATOR_HOOK(CmdDispatch, dispatch);
}

extern "C" void simulator_break_capability(uint32_t capability, bool refuses) {
  broken_capability = capability;
  refuses_broken = refuses;
}

}  // namespace pumice::simulator
