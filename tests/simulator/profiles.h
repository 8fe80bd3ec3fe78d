// The devices that can be simulated.
#pragma once

#include <vulkan/vulkan_core.h>

#include <string_view>
#include <vector>

namespace pumice::simulator {

// A feature or limit is never raised above the real device's, and the size of subgroups is its own.
struct Profile {
  std::string_view name;
  VkPhysicalDeviceType type;
  uint32_t api_version = VK_API_VERSION_1_4;
  uint32_t driver_version = UINT32_MAX;
  bool is_portability_driver = false;

  bool float64 = false;
  bool narrow_arithmetic = false;  // float16, int16 and int8
  bool float_atomics = false;
  bool int64_atomics = false;
  bool subgroup_operations = false;
  bool sets_subgroup_size = false;

  bool float16_denormals = false;
  VkShaderFloatControlsIndependence denormal_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  VkShaderFloatControlsIndependence rounding_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;

  uint32_t shared_bytes;
  uint32_t threads;
  uint32_t groups;
  uint32_t push_constant_bytes;
  uint32_t timestamp_bits = 64;
  uint32_t allocations = UINT32_MAX;
  VkDeviceSize allocation_bytes;

  std::vector<VkMemoryHeap> heaps;
  std::vector<VkMemoryType> memory_types;
};

// The one that PUMICE_SIMULATE names. Null if none is named: the real device then shows through.
const Profile* chosen_profile();

}  // namespace pumice::simulator
