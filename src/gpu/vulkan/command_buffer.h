// A reusable command buffer, with the argument memory and timestamp queries that its commands use.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/stream/pacer.h"
#include "gpu/vulkan/block.h"
#include "gpu/vulkan/timestamp_pool.h"

namespace pumice::gpu::vulkan {

class CommandBuffer {
 public:
  static constexpr uint32_t kMaxInPool = 32;

  // So many commands, and so many of the workgroups of the next.
  struct Extent {
    size_t commands = 0;
    uint32_t groups = 0;
  };

  // `number` is below kMaxInPool, and picks a part of the pool.
  CommandBuffer(const Context& context, const Pacer& pacer, TimestampPool& pool, uint32_t number);
  ~CommandBuffer();
  CommandBuffer(const CommandBuffer&) = delete;
  CommandBuffer& operator=(const CommandBuffer&) = delete;

  // Records as much of `commands` as one submit should hold, less the first `groups_done`
  // workgroups of the first. Returns how far that reaches.
  Extent record(std::span<const Command> commands, std::span<const std::byte> arguments,
                uint32_t groups_done);

  // For a submit that does no work, and may be repeated before it has ended.
  void record_nothing();

  // The recorded work that is worth timing.
  std::span<const Pacer::Work> telling_work() const { return telling_work_; }

  // Gives the timestamps their times. The GPU must have finished the commands.
  void resolve_timestamps();

  VkCommandBuffer handle() const { return commands_; }

 private:
  void begin(VkCommandBufferUsageFlags usage);
  void end();
  bool has_room_for(const Command& command) const;
  uint32_t add_part(const Command& grid, uint32_t groups_done);
  void add_whole(const Command& command);
  void add_barrier_for(const Command& command);
  void add(const Dispatch& dispatch);
  void add(const Copy& copy) const;
  void add(const Fill& fill) const;
  void add(const std::shared_ptr<Timestamp>& timestamp);
  VkDeviceAddress spill(std::span<const std::byte> arguments);

  const Context& context_;
  const Pacer& pacer_;
  TimestampPool& queries_;
  const uint32_t first_query_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  Block spilled_arguments_;

  // The state of the current recording.
  std::span<const std::byte> arguments_;
  const Pipeline* bound_ = nullptr;
  int64_t spilled_bytes_ = 0;
  double load_ = 0;
  // Since the last barrier that covered transfers. An earlier submit may have had either.
  bool has_transfer_ = true;
  bool has_compute_barrier_ = true;
  std::vector<Pacer::Work> telling_work_;
  std::vector<std::shared_ptr<Timestamp>> timestamps_;
};

}  // namespace pumice::gpu::vulkan
