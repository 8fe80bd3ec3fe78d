#include "gpu/vulkan/api.h"

#include "gpu/base/error.h"
#include "system/vulkan_loader.h"

namespace pumice::gpu::vulkan {
namespace {

std::string explain(VkResult result) {
  switch (result) {
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost (a driver reset or a fault on the GPU); restart the process";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no compatible driver was found";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "the driver could not start";
    case VK_ERROR_FEATURE_NOT_PRESENT:
    case VK_ERROR_EXTENSION_NOT_PRESENT:
      return "the driver lacks something that is needed";
    case VK_ERROR_UNKNOWN:
      return "the driver gave no reason";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "the validation layer that PUMICE_VALIDATE asks for could not be loaded";
    default:
      return concat("VkResult ", static_cast<int>(result));
  }
}

}  // namespace

void InstanceFunctions::load(VkInstance instance) {
#define PUMICE_LOAD(name) \
  name = reinterpret_cast<PFN_vk##name>(GetInstanceProcAddr(instance, "vk" #name));
  PUMICE_INSTANCE_FUNCTIONS(PUMICE_LOAD)
#undef PUMICE_LOAD
}

void DeviceFunctions::load(const InstanceFunctions& instance, VkDevice device) {
#define PUMICE_LOAD(name) \
  name = reinterpret_cast<PFN_vk##name>(instance.GetDeviceProcAddr(device, "vk" #name));
  PUMICE_DEVICE_FUNCTIONS(PUMICE_LOAD)
#undef PUMICE_LOAD
}

PFN_vkGetInstanceProcAddr open_loader() {
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      system::find_in_vulkan_loader("vkGetInstanceProcAddr"));
}

void check(VkResult result, const char* doing) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS || result == VK_ERROR_MEMORY_MAP_FAILED) {
    fail<OutOfMemory>("Vulkan ran out of memory while ", doing);
  }
  fail("Vulkan failed while ", doing, ": ", explain(result));
}

}  // namespace pumice::gpu::vulkan
