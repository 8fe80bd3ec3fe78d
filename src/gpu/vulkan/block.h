// One allocation of Vulkan memory, wholly covered by one buffer.
#pragma once

#include <cstddef>

#include "gpu/memory/pointer.h"
#include "gpu/vulkan/context.h"

namespace pumice::gpu::vulkan {

class Block {
 public:
  enum class Use : uint8_t {
    kDevice,     // the GPU's own memory, which is mapped where memory is unified
    kHost,       // mapped and cached, for the host to read and write
    kArguments,  // mapped, for the host to write and shaders to read quickly
  };

  Block(const Context& context, Use use, int64_t bytes);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  // The live block that `pointer` is in.
  static const Block& of(Pointer pointer);

  // Throws unless the range is empty, or lies inside one live block of this device.
  static VkDeviceAddress address_of(Range range, const Context& context);

  Pointer pointer() const { return Pointer::to_block(number_); }
  int64_t bytes() const { return bytes_; }
  VkBuffer buffer() const { return buffer_; }
  VkDeviceAddress address() const { return address_; }
  std::byte* mapped() const { return mapped_; }

  // Otherwise the host can write it quickly, but not read it.
  bool is_cached() const;

 private:
  const Context& context_;
  int64_t bytes_;
  uint32_t number_ = 0;
  VkBuffer buffer_ = VK_NULL_HANDLE;
  VmaAllocation allocation_ = VK_NULL_HANDLE;
  VkDeviceAddress address_ = 0;
  std::byte* mapped_ = nullptr;
};

}  // namespace pumice::gpu::vulkan
