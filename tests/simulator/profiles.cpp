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

// Where a heap's size depends on the machine, it is that of a modest one.
std::vector<Profile> all_profiles() {
  std::vector<Profile> all{
      // The required limits of the Vulkan 1.2 specification, with the features that Pumice demands.
      {.name = "minimal",
       .type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
       .api_version = VK_API_VERSION_1_2,
       .shared_bytes = 16384,
       .threads = 128,
       .groups = 65535,
       .push_constant_bytes = 128,
       .allocations = 4096,
       .allocation_bytes = kGiB,
       .heaps = {{kGiB, kLocalHeap}, {kGiB, 0}},
       .memory_types = {{kLocal, 0}, {kMappable, 1}}},
      // Iris Xe, from the sources of Mesa's driver.
      {.name = "intel",
       .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
       .narrow_arithmetic = true,
       .int64_atomics = true,
       .subgroup_operations = true,
       .sets_subgroup_size = true,
       .float16_denormals = true,
       .denormal_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
       .shared_bytes = 65536,
       .threads = 1024,
       .groups = 65535,
       .push_constant_bytes = 128,
       .timestamp_bits = 36,
       .allocation_bytes = 4 * kGiB,
       .heaps = {{6 * kGiB, kLocalHeap}},
       .memory_types = {{kLocal, 0}, {kLocal | kMappable, 0}, {kLocal | kCached, 0}}},
      // RDNA 2, from the sources of AMD's driver.
      {.name = "amd",
       .type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
       .float64 = true,
       .narrow_arithmetic = true,
       .int64_atomics = true,
       .subgroup_operations = true,
       .sets_subgroup_size = true,
       .float16_denormals = true,
       .denormal_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY,
       .rounding_modes = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY,
       .shared_bytes = 32768,
       .threads = 1024,
       .groups = 65535,
       .push_constant_bytes = 256,
       .allocations = 4096,
       .allocation_bytes = 2 * kGiB,
       .heaps = {{8 * kGiB, kLocalHeap}, {8 * kGiB, 0}, {256 * kMiB, kLocalHeap}},
       .memory_types = {{kLocal, 0}, {kMappable, 1}, {kLocal | kMappable, 2}, {kCached, 1}}},
      // Apple's M1, from the sources of MoltenVK.
      {.name = "moltenvk",
       .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
       .is_portability_driver = true,
       .narrow_arithmetic = true,
       .float_atomics = true,
       .subgroup_operations = true,
       .shared_bytes = 32768,
       .threads = 1024,
       .groups = 1 << 30,
       .push_constant_bytes = 4096,
       .allocation_bytes = 4 * kGiB,
       .heaps = {{8 * kGiB, kLocalHeap}},
       .memory_types = {{kLocal, 0}, {kLocal | kCached, 0}}},
  };
  // Debian 12's lavapipe gives this as its version.
  Profile old_driver = all.front();
  old_driver.name = "old_driver";
  old_driver.driver_version = 1;
  all.push_back(old_driver);
  return all;
}

const Profile* find_profile(const char* name) {
  if (name == nullptr || *name == '\0') return nullptr;
  for (const Profile& profile : all_profiles()) {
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
