#include "gpu/vulkan/block.h"

#include <array>
#include <atomic>

#include "gpu/base/error.h"

namespace pumice::gpu::vulkan {
namespace {

std::array<std::atomic<const Block*>, Pointer::kMaxBlocks> live_blocks;
std::atomic<uint32_t> next_number{0};

// Numbers go round rather than being reused at once, so that a stale pointer names no block.
bool claim_number(const Block* block, uint32_t& number) {
  for (uint32_t tries = 0; tries < Pointer::kMaxBlocks; ++tries) {
    number = next_number++ % Pointer::kMaxBlocks;
    const Block* vacant = nullptr;
    if (live_blocks[number].compare_exchange_strong(vacant, block)) return true;
  }
  return false;
}

VmaAllocationCreateInfo placement(const Context& context, Block::Use use) {
  constexpr VmaAllocationCreateFlags kOwnMemory = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const auto mapped = [](VkMemoryPropertyFlags preferred) -> VmaAllocationCreateInfo {
    return {.flags = kOwnMemory | VMA_ALLOCATION_CREATE_MAPPED_BIT,
            .requiredFlags = kMappable,
            .preferredFlags = preferred};
  };
  if (use == Block::Use::kHost) return mapped(kCached);
  if (use == Block::Use::kArguments) return mapped(kLocal);
  if (context.has_unified_memory) return mapped(kLocal | kCached);
  // An integrated GPU may call only a small part of the machine's memory its own.
  const bool is_integrated = context.physical.info.kind == DeviceKind::kIntegrated;
  return {
      .flags = kOwnMemory, .requiredFlags = is_integrated ? 0 : kLocal, .preferredFlags = kLocal};
}

}  // namespace

Block::Block(const Context& context, Use use, int64_t bytes) : context_(context), bytes_(bytes) {
  if (bytes > context.physical.max_buffer_bytes) fail<OutOfMemory>("the block is too large");
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = static_cast<VkDeviceSize>(bytes),
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  const VmaAllocationCreateInfo where = placement(context, use);
  VmaAllocationInfo placed{};
  check(vmaCreateBuffer(context.memory, &info, &where, &buffer_, &allocation_, &placed),
        "allocating memory");
  mapped_ = static_cast<std::byte*>(placed.pMappedData);
  const VkBufferDeviceAddressInfo query{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = buffer_};
  address_ = context.call.GetBufferDeviceAddress(context.device, &query);
  if (!claim_number(this, number_)) {
    vmaDestroyBuffer(context.memory, buffer_, allocation_);
    fail<OutOfMemory>("the process holds too many blocks of GPU memory");
  }
}

Block::~Block() {
  live_blocks[number_] = nullptr;
  vmaDestroyBuffer(context_.memory, buffer_, allocation_);
}

bool Block::is_cached() const {
  VkMemoryPropertyFlags flags = 0;
  vmaGetAllocationMemoryProperties(context_.memory, allocation_, &flags);
  return (flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
}

const Block& Block::of(Pointer pointer) {
  const Block* block = pointer.is_valid() ? live_blocks[pointer.block()].load() : nullptr;
  if (block == nullptr) fail("an array's memory has been freed, or was never on a Vulkan device");
  return *block;
}

VkDeviceAddress Block::address_of(Range range, const Context& context) {
  if (range.bytes == 0) return 0;
  const Block& block = of(range.begin);
  if (&block.context_ != &context) fail("an array is on another device");
  if (range.bytes > block.bytes_ - static_cast<int64_t>(range.begin.offset())) {
    fail("an array reaches past the end of its memory");
  }
  return block.address_ + range.begin.offset();
}

}  // namespace pumice::gpu::vulkan
