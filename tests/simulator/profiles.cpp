#include "profiles.h"

#include <cstdio>
#include <cstdlib>

namespace pumice::simulator {
namespace {

constexpr VkDeviceSize kMiB = 1 << 20;
constexpr VkDeviceSize kGiB = 1 << 30;

constexpr VkMemoryHeapFlags kLocalHeap = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

constexpr VkComponentTypeKHR kFloat16 = VK_COMPONENT_TYPE_FLOAT16_KHR;
constexpr VkComponentTypeKHR kBFloat16 = VK_COMPONENT_TYPE_BFLOAT16_KHR;
constexpr VkComponentTypeKHR kFloat32 = VK_COMPONENT_TYPE_FLOAT32_KHR;
constexpr VkComponentTypeKHR kInt8 = VK_COMPONENT_TYPE_SINT8_KHR;
constexpr VkComponentTypeKHR kInt32 = VK_COMPONENT_TYPE_SINT32_KHR;

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kApple = 0x106B;
constexpr uint32_t kArm = 0x13B5;
constexpr uint32_t kIntel = 0x8086;

// The required limits of the Vulkan 1.2 specification, with the features that Pumice demands.
// Arm's GPUs have the smallest budget of registers.
Profile minimal() {
  return {.name = "minimal",
          .type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
          .vendor = kArm,
          .api_version = VK_API_VERSION_1_2,
          .shared_bytes = 16384,
          .threads = 128,
          .groups = 65535,
          .push_constant_bytes = 128,
          .allocations = 4096,
          .allocation_bytes = kGiB,
          .heaps = {{kGiB, kLocalHeap}, {kGiB, 0}},
          .memory_types = {{kLocal, 0}, {kMappable, 1}}};
}

// Debian 12's lavapipe gives this as its version.
Profile old_driver() {
  Profile profile = minimal();
  profile.name = "old_driver";
  profile.driver_version = 1;
  return profile;
}

// This and the next three are what Mesa 26.1 reports on the stand-ins of `./dev vendor`: here
// `tgl`. Heaps, whose sizes depend on the machine, are those of a modest one.
Profile iris_xe() {
  return {.name = "intel",
          .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
          .vendor = kIntel,
          .narrow_arithmetic = true,
          .int64_atomics = true,
          .subgroup_operations = true,
          .sets_subgroup_size = true,
          .int8_dot = true,
          .memory_budget = true,
          .float16_denormals = true,
          .wide_denormals = true,
          .denormal_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
          .shared_bytes = 49152,
          .threads = 1024,
          .subgroups = 64,
          .groups = INT32_MAX,
          .push_constant_bytes = 256,
          .timestamp_bits = 36,
          .allocation_bytes = 4 * kGiB,
          .heaps = {{6 * kGiB, kLocalHeap}},
          .memory_types = {{kLocal, 0}, {kLocal | kMappable, 0}, {kLocal | kCached, 0}}};
}

// `dg2`.
Profile arc() {
  Profile profile = iris_xe();
  profile.name = "arc";
  profile.type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  profile.float_atomics = true;
  profile.memory_budget = false;
  profile.matrices = {{kFloat16, kFloat32, 8}, {kBFloat16, kFloat32, 8}, {kInt8, kInt32, 8}};
  profile.subgroups = 128;
  profile.heaps = {{8 * kGiB, kLocalHeap}, {8 * kGiB, 0}};
  profile.memory_types = {{kLocal, 0}, {kCached, 1}, {kLocal | kMappable, 0}};
  return profile;
}

// `navi21`.
Profile rdna2() {
  return {.name = "amd",
          .type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
          .vendor = kAmd,
          .float64 = true,
          .narrow_arithmetic = true,
          .int64_atomics = true,
          .subgroup_operations = true,
          .sets_subgroup_size = true,
          .float16_dot = true,
          .int8_dot = true,
          .memory_budget = true,
          .float16_denormals = true,
          .wide_denormals = true,
          .denormal_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY,
          .rounding_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY,
          .compute_units = 60,
          .shared_bytes = 65536,
          .threads = 1024,
          .groups = UINT32_MAX,
          .push_constant_bytes = 256,
          .allocation_bytes = 4 * kGiB - 4,
          .heaps = {{8 * kGiB, kLocalHeap}, {8 * kGiB, 0}, {256 * kMiB, kLocalHeap}},
          .memory_types = {{kLocal, 0}, {kMappable, 1}, {kLocal | kMappable, 2}, {kCached, 1}}};
}

// `navi31`, whose whole memory the host can map.
Profile rdna3() {
  Profile profile = rdna2();
  profile.name = "rdna3";
  profile.float_atomics = true;
  profile.matrices = {{kFloat16, kFloat16, 16}, {kFloat16, kFloat32, 16}, {kInt8, kInt32, 16}};
  profile.compute_units = 96;
  profile.heaps = {{8 * kGiB, 0}, {8 * kGiB, kLocalHeap}};
  profile.memory_types = {{kLocal, 1}, {kMappable, 0}, {kLocal | kMappable, 1}, {kCached, 0}};
  return profile;
}

// Apple's M1, from the sources of MoltenVK.
Profile moltenvk() {
  return {.name = "moltenvk",
          .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
          .vendor = kApple,
          .driver = VK_DRIVER_ID_MOLTENVK,
          .driver_version = 10400,  // 1.4.0
          .is_portability_driver = true,
          .narrow_arithmetic = true,
          .float_atomics = true,
          .subgroup_operations = true,
          .memory_budget = true,
          .shared_bytes = 32768,
          .threads = 1024,
          .groups = 1 << 30,
          .push_constant_bytes = 4096,
          .allocation_bytes = 4 * kGiB,
          .heaps = {{8 * kGiB, kLocalHeap}},
          .memory_types = {{kLocal, 0}, {kLocal | kCached, 0}}};
}

const Profile* find_profile(const char* name) {
  if (name == nullptr || *name == '\0') return nullptr;
  for (const Profile& profile :
       {minimal(), old_driver(), iris_xe(), arc(), rdna2(), rdna3(), moltenvk()}) {
    if (profile.name == name) return new Profile(profile);
  }
  std::fprintf(stderr, "PUMICE_SIMULATE: there is no profile '%s'\n", name);
  std::_Exit(2);
}

}  // namespace

const Profile* chosen_profile() {
  static const Profile* const chosen = find_profile(std::getenv("PUMICE_SIMULATE"));
  return chosen;
}

}  // namespace pumice::simulator
