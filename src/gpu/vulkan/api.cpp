#include "gpu/vulkan/api.h"

#include <dlfcn.h>

#include "gpu/error.h"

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
  for (const char* name : {"libvulkan.so.1", "libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
      return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr"));
    }
  }
  return nullptr;
}

void check(VkResult result, const char* doing) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    fail<OutOfMemory>("Vulkan ran out of memory while ", doing);
  }
  fail("Vulkan failed while ", doing, ": ", explain(result));
}

}  // namespace pumice::gpu::vulkan
