// The devices that can be simulated.
#pragma once

#include <vulkan/vulkan_core.h>

#include <optional>
#include <string_view>
#include <vector>

namespace pumice::simulator {

// A kind of cooperative-matrix multiplication, in fragments of at most these columns.
struct MatrixKind {
  VkComponentTypeKHR operands;
  VkComponentTypeKHR sums;
  uint32_t columns;
};

// A feature or limit is never raised above the real device's, and the size of subgroups is its own.
struct Profile {
  std::string_view name;
  VkPhysicalDeviceType type;
  uint32_t vendor;  // the PCI ID, by which Pumice finds most of its quirks
  // Left alone unless a quirk depends on it, since Pumice knows lavapipe's own faults by its ID.
  std::optional<VkDriverId> driver;
  uint32_t api_version = VK_API_VERSION_1_4;
  uint32_t driver_version = UINT32_MAX;
  bool is_portability_driver = false;

  bool float64 = false;
  bool narrow_arithmetic = false;  // float16, int16 and int8
  bool float_atomics = false;
  bool int64_atomics = false;
  bool subgroup_operations = false;
  bool sets_subgroup_size = false;
  bool float16_dot = false;
  bool int8_dot = false;
  bool memory_budget = false;
  std::vector<MatrixKind> matrices;

  bool float16_denormals = false;
  bool wide_denormals = false;  // of float32 and float64
  VkShaderFloatControlsIndependence denormal_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  VkShaderFloatControlsIndependence rounding_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;

  uint32_t compute_units = 0;  // as AMD's drivers tell; 0 if the driver does not
  uint32_t shared_bytes;
  uint32_t threads;
  uint32_t subgroups = UINT32_MAX;  // in a workgroup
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
