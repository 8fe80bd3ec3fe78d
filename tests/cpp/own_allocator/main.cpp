// A Vulkan application with a VMA of its own, configured otherwise than Pumice's. Its copy must not
// take the place of that one.
#define VK_NO_PROTOTYPES
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include <cstdio>

#include "pumice/pumice.h"

int main() try {
  const float given = 3;
  float read = 0;
  pumice::Tensor(pumice::Device(), pumice::DType::kFloat32, {1},
                 std::as_bytes(std::span(&given, 1)))
      .read(std::as_writable_bytes(std::span(&read, 1)));
  return read == given ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
