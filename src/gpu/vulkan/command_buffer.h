// A reusable command buffer, with the argument memory and timestamp queries that its commands use.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu::vulkan {

class CommandBuffer {
 public:
  explicit CommandBuffer(const Context& context);
  ~CommandBuffer();
  CommandBuffer(const CommandBuffer&) = delete;
  CommandBuffer& operator=(const CommandBuffer&) = delete;

  // Records the first of `commands`, and as many more as one submit should hold. Returns how many.
  size_t record(std::span<const Command> commands, std::span<const std::byte> arguments);

  // Gives the timestamps their times. The GPU must have finished the commands.
  void resolve_timestamps();

  VkCommandBuffer handle() const { return commands_; }

 private:
  bool has_room_for(const Command& command) const;
  void barrier(VkPipelineStageFlags before_stages, VkAccessFlags before_access) const;
  void add(const Dispatch& dispatch);
  void add(const Copy& copy) const;
  void add(const Fill& fill) const;
  void add(const std::shared_ptr<Timestamp>& timestamp);
  VkDeviceAddress spill(std::span<const std::byte> arguments);
  void destroy();

  const Context& context_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  VkQueryPool queries_ = VK_NULL_HANDLE;
  Block spilled_arguments_;

  // The state of the current recording.
  std::span<const std::byte> arguments_;
  const Pipeline* bound_ = nullptr;
  int64_t spilled_bytes_ = 0;
  int64_t work_ = 0;
  std::vector<std::shared_ptr<Timestamp>> timestamps_;
};

}  // namespace pumice::gpu::vulkan
