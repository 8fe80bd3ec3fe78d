// Answers questions about a device as the chosen profile would.
#include <algorithm>
#include <span>
#include <string>

#include "faults.h"
#include "lists.h"
#include "profiles.h"

namespace pumice::simulator {
namespace {

const Profile& profile() { return *chosen_profile(); }

template <class Number, class Limit>
void shrink(Number& number, Limit limit) {
  number = std::min(number, static_cast<Number>(limit));
}

void disguise(VkPhysicalDeviceProperties& properties) {
  const std::string name = std::string(profile().name) + " simulated on " + properties.deviceName;
  properties.deviceName[name.copy(properties.deviceName, VK_MAX_PHYSICAL_DEVICE_NAME_SIZE - 1)] = 0;
  properties.deviceType = profile().type;
  properties.vendorID = profile().vendor;
  // What is cached by device must not pass between profiles.
  properties.deviceID = static_cast<uint32_t>(std::hash<std::string>()(name));
  shrink(properties.apiVersion, profile().api_version);
  shrink(properties.driverVersion, profile().driver_version);
  VkPhysicalDeviceLimits& limits = properties.limits;
  shrink(limits.maxComputeSharedMemorySize, profile().shared_bytes);
  shrink(limits.maxComputeWorkGroupInvocations, profile().threads);
  shrink(limits.maxPushConstantsSize, profile().push_constant_bytes);
  shrink(limits.maxMemoryAllocationCount, profile().allocations);
  for (uint32_t& threads : limits.maxComputeWorkGroupSize) shrink(threads, profile().threads);
  for (uint32_t& groups : limits.maxComputeWorkGroupCount) shrink(groups, profile().groups);
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  beneath(device).GetPhysicalDeviceProperties(device, properties);
  disguise(*properties);
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* chain) {
  beneath(device).GetPhysicalDeviceProperties2(device, chain);
  disguise(chain->properties);
  change_in<VkPhysicalDeviceVulkan11Properties>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, [](auto& v11) {
        shrink(v11.maxMemoryAllocationSize, profile().allocation_bytes);
        if (profile().subgroup_operations) return;
        v11.subgroupSupportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
      });
  change_in<VkPhysicalDeviceVulkan12Properties>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, [](auto& v12) {
        v12.driverID = profile().driver.value_or(v12.driverID);
        shrink(v12.shaderDenormPreserveFloat16, profile().float16_denormals);
        shrink(v12.shaderDenormPreserveFloat32, profile().wide_denormals);
        shrink(v12.shaderDenormPreserveFloat64, profile().wide_denormals);
        v12.denormBehaviorIndependence = profile().denormal_modes;
        v12.roundingModeIndependence = profile().rounding_modes;
      });
  change_in<VkPhysicalDeviceVulkan13Properties>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES, [](auto& v13) {
        shrink(v13.maxBufferSize, profile().allocation_bytes);
        shrink(v13.maxComputeWorkgroupSubgroups, profile().subgroups);
        if (profile().sets_subgroup_size) return;
        v13.requiredSubgroupSizeStages = 0;
        shrink(v13.minSubgroupSize, 4);
      });
  change_in<VkPhysicalDeviceShaderCoreProperties2AMD>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD,
      [](auto& cores) { cores.activeComputeUnitCount = profile().compute_units; });
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* chain) {
  beneath(device).GetPhysicalDeviceFeatures2(device, chain);
  shrink(chain->features.shaderFloat64, profile().float64);
  shrink(chain->features.shaderInt16, profile().narrow_arithmetic);
  change_in<VkPhysicalDeviceVulkan12Features>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, [](auto& v12) {
        shrink(v12.shaderFloat16, profile().narrow_arithmetic);
        shrink(v12.shaderInt8, profile().narrow_arithmetic);
        shrink(v12.shaderBufferInt64Atomics, profile().int64_atomics);
        shrink(v12.vulkanMemoryModel, profile().api_version >= VK_API_VERSION_1_3);
        shrink(v12.vulkanMemoryModelDeviceScope, v12.vulkanMemoryModel);
      });
  change_in<VkPhysicalDeviceVulkan13Features>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      [](auto& v13) { shrink(v13.shaderIntegerDotProduct, profile().int8_dot); });
}

bool multiplies(VkComponentTypeKHR type) {
  return std::ranges::count(profile().matrices, type, &MatrixKind::operands) > 0;
}

bool lets_through(std::string_view extension) {
  if (extension == VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME) return profile().float_atomics;
  if (extension == VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) return !profile().matrices.empty();
  if (extension == VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME) {
    return multiplies(VK_COMPONENT_TYPE_BFLOAT16_KHR);
  }
  if (extension == VK_EXT_MEMORY_BUDGET_EXTENSION_NAME) return profile().memory_budget;
  return extension == "VK_VALVE_shader_mixed_float_dot_product" && profile().float16_dot;
}

VkResult list_extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                         VkExtensionProperties* extensions) {
  const auto list = beneath(device).EnumerateDeviceExtensionProperties;
  if (layer != nullptr) return list(device, layer, count, extensions);
  auto all = listed<VkExtensionProperties>(
      {}, [&](auto length, auto items) { list(device, nullptr, length, items); });
  std::erase_if(all, [](const auto& one) { return !lets_through(one.extensionName); });
  if (profile().is_portability_driver) all.push_back({"VK_KHR_portability_subset", 1});
  if (profile().compute_units > 0) {
    all.push_back({VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME, 1});
  }
  return hand_over({all}, count, extensions);
}

VkResult list_matrices(VkPhysicalDevice device, uint32_t* count,
                       VkCooperativeMatrixPropertiesKHR* matrices) {
  auto all = listed<VkCooperativeMatrixPropertiesKHR>(
      {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR}, [&](auto length, auto items) {
        beneath(device).GetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, length, items);
      });
  std::erase_if(all, [](const auto& real) {
    return std::ranges::none_of(profile().matrices, [&](const MatrixKind& kind) {
      return real.AType == kind.operands && real.CType == kind.sums && real.NSize <= kind.columns;
    });
  });
  return hand_over({all}, count, matrices);
}

VkResult list_devices(VkInstance instance, uint32_t* count, VkPhysicalDevice* devices) {
  if (profile().is_portability_driver && !beneath(instance).lists_portable_devices) {
    *count = 0;
    return VK_SUCCESS;
  }
  return beneath(instance).EnumeratePhysicalDevices(instance, count, devices);
}

void list_queues(VkPhysicalDevice device, uint32_t* count, VkQueueFamilyProperties* families) {
  beneath(device).GetPhysicalDeviceQueueFamilyProperties(device, count, families);
  for (VkQueueFamilyProperties& family : std::span(families, families != nullptr ? *count : 0)) {
    shrink(family.timestampValidBits, profile().timestamp_bits);
  }
}

VkResult get_timestamps(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                        size_t bytes, void* data, VkDeviceSize stride, VkQueryResultFlags flags) {
  const VkResult result = SIMULATOR_CALL_OR_FAIL(GetQueryPoolResults, device, pool, first, count,
                                                 bytes, data, stride, flags);
  for (uint64_t& ticks : std::span(static_cast<uint64_t*>(data), count)) {
    ticks &= UINT64_MAX >> (64 - profile().timestamp_bits);
  }
  return result;
}

}  // namespace

void add_disguise_hooks(Hooks& hooks) {
  if (chosen_profile() == nullptr) return;
  SIMULATOR_HOOK(GetPhysicalDeviceProperties, get_properties);
  SIMULATOR_HOOK(GetPhysicalDeviceProperties2, get_properties2);
  SIMULATOR_HOOK(GetPhysicalDeviceFeatures2, get_features2);
  SIMULATOR_HOOK(EnumerateDeviceExtensionProperties, list_extensions);
  SIMULATOR_HOOK(GetPhysicalDeviceCooperativeMatrixPropertiesKHR, list_matrices);
  SIMULATOR_HOOK(EnumeratePhysicalDevices, list_devices);
  SIMULATOR_HOOK(GetPhysicalDeviceQueueFamilyProperties, list_queues);
  SIMULATOR_HOOK(GetQueryPoolResults, get_timestamps);
}

}  // namespace pumice::simulator
