#include "gpu/vulkan/command_buffer.h"

#include <array>
#include <cstring>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "gpu/vulkan/pipeline.h"

namespace pumice::gpu::vulkan {
namespace {

constexpr const char* kDoing = "recording commands";
constexpr size_t kMaxCommands = 512;
constexpr uint32_t kMaxTimestamps = TimestampPool::kQueries / CommandBuffer::kMaxInPool;
constexpr int64_t kSpillBytes = 128 * kKiB;
constexpr int64_t kSpillAlignment = 16;

// One side of a barrier.
struct Scope {
  VkPipelineStageFlags stages;
  VkAccessFlags reads;
  VkAccessFlags writes;
};

constexpr Scope kCompute{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                         VK_ACCESS_SHADER_WRITE_BIT};
constexpr Scope kComputeAndTransfer{kCompute.stages | VK_PIPELINE_STAGE_TRANSFER_BIT,
                                    kCompute.reads | VK_ACCESS_TRANSFER_READ_BIT,
                                    kCompute.writes | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Scope kHost{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT,
                      VK_ACCESS_HOST_WRITE_BIT};

void record_barrier(const Context& context, VkCommandBuffer commands, Scope earlier, Scope later) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = earlier.writes,
                                .dstAccessMask = later.reads | later.writes};
  context.call.CmdPipelineBarrier(commands, earlier.stages, later.stages, 0, 1, &barrier, 0,
                                  nullptr, 0, nullptr);
}

Pacer::Work work_of(const Command& command) {
  const auto* dispatch = std::get_if<Dispatch>(&command.action);
  return {dispatch != nullptr ? dispatch->pipeline : nullptr, command.work};
}

}  // namespace

CommandBuffer::CommandBuffer(const Context& context, const Pacer& pacer, TimestampPool& pool,
                             uint32_t number)
    : context_(context),
      pacer_(pacer),
      queries_(pool),
      first_query_(number * kMaxTimestamps),
      spilled_arguments_(context, Block::Use::kArguments, kSpillBytes) {
  const DeviceFunctions& call = context.call;
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                     .queueFamilyIndex = context.physical.queue_family};
  pool_ = created<VkCommandPool>(kDoing, [&](auto made) {
    return call.CreateCommandPool(context.device, &info, nullptr, made);
  });
  const VkCommandBufferAllocateInfo commands{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool_,
      .commandBufferCount = 1};
  const VkResult result = call.AllocateCommandBuffers(context.device, &commands, &commands_);
  if (result != VK_SUCCESS) call.DestroyCommandPool(context.device, pool_, nullptr);
  check(result, kDoing);
}

CommandBuffer::~CommandBuffer() {
  context_.call.DestroyCommandPool(context_.device, pool_, nullptr);
}

void CommandBuffer::begin(VkCommandBufferUsageFlags usage) {
  bound_ = nullptr;
  spilled_bytes_ = 0;
  load_ = 0;
  has_transfer_ = has_compute_barrier_ = true;
  telling_work_.clear();
  timestamps_.clear();
  check(context_.call.ResetCommandPool(context_.device, pool_, 0), kDoing);
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = usage};
  check(context_.call.BeginCommandBuffer(commands_, &info), kDoing);
}

void CommandBuffer::end() {
  record_barrier(context_, commands_, kComputeAndTransfer, kHost);
  check(context_.call.EndCommandBuffer(commands_), kDoing);
}

void CommandBuffer::record_nothing() {
  begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  end();
}

CommandBuffer::Extent CommandBuffer::record(std::span<const Command> commands,
                                            std::span<const std::byte> arguments,
                                            uint32_t groups_done) {
  arguments_ = arguments;
  begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  Extent extent;
  const Command& first = commands.front();
  if (std::holds_alternative<Dispatch>(first.action)) {
    extent.groups = add_part(first, groups_done);
  } else {
    add_whole(first);
  }
  if (extent.groups == 0) {
    const size_t most = std::min(commands.size(), kMaxCommands);
    for (extent.commands = 1; extent.commands < most && has_room_for(commands[extent.commands]);) {
      add_whole(commands[extent.commands++]);
    }
  }
  end();
  return extent;
}

bool CommandBuffer::has_room_for(const Command& command) const {
  const auto* dispatch = std::get_if<Dispatch>(&command.action);
  const int64_t argument_bytes = dispatch != nullptr ? dispatch->arguments_bytes : 0;
  // A deferred timestamp is right only if no work follows it.
  const size_t max_timestamps = context_.physical.quirks.defers_timestamps ? 1 : kMaxTimestamps;
  return load_ + pacer_.load_of(work_of(command)) <= 1 && timestamps_.size() < max_timestamps &&
         spilled_bytes_ + argument_bytes <= kSpillBytes;
}

// Returns how many of the grid's workgroups are then recorded, or 0 if all are.
uint32_t CommandBuffer::add_part(const Command& grid, uint32_t groups_done) {
  Dispatch part = std::get<Dispatch>(grid.action);
  const int64_t work_per_group = grid.work / part.groups;
  const int64_t left = part.groups - groups_done;
  part.first_group += groups_done;
  part.groups = std::min(left, pacer_.groups_per_submit({part.pipeline, work_per_group}));
  add_whole({part, grid.barrier_before && groups_done == 0, part.groups * work_per_group});
  return part.groups == left ? 0 : groups_done + part.groups;
}

void CommandBuffer::add_whole(const Command& command) {
  add_barrier_for(command);
  std::visit([this](const auto& action) { add(action); }, command.action);
  const Pacer::Work work = work_of(command);
  load_ += pacer_.load_of(work);
  if (work.amount >= pacer_.least_telling_work()) telling_work_.push_back(work);
}

// A barrier covers earlier submits to the queue as well. One between dispatches leaves transfers
// out, so that a driver need not wait for their engine or flush their caches. The next transfer may
// have relied on it, and so gets one of its own.
void CommandBuffer::add_barrier_for(const Command& command) {
  const bool is_transfer =
      std::holds_alternative<Copy>(command.action) || std::holds_alternative<Fill>(command.action);
  if (command.barrier_before || (is_transfer && has_compute_barrier_)) {
    has_compute_barrier_ = !is_transfer && !has_transfer_;
    has_transfer_ = false;
    const Scope scope = has_compute_barrier_ ? kCompute : kComputeAndTransfer;
    record_barrier(context_, commands_, scope, scope);
  }
  has_transfer_ |= is_transfer;
}

VkDeviceAddress CommandBuffer::spill(std::span<const std::byte> arguments) {
  const int64_t offset = spilled_bytes_;
  std::memcpy(spilled_arguments_.mapped() + offset, arguments.data(), arguments.size());
  spilled_bytes_ += round_up(std::ssize(arguments), kSpillAlignment);
  return spilled_arguments_.address() + offset;
}

void CommandBuffer::add(const Dispatch& dispatch) {
  if (dispatch.pipeline->handle() == VK_NULL_HANDLE) return;  // the stream has reported why
  const DeviceFunctions& call = context_.call;
  if (std::exchange(bound_, dispatch.pipeline) != dispatch.pipeline) {
    call.CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline->handle());
  }
  std::span arguments = arguments_.subspan(dispatch.arguments_offset, dispatch.arguments_bytes);
  VkDeviceAddress address = 0;
  if (kPushHeaderBytes + arguments.size() > context_.push_constant_bytes) {
    address = spill(arguments);
    arguments = std::as_bytes(std::span(&address, 1));
  }
  std::array<std::byte, kMaxPushBytes> push;
  std::memcpy(push.data(), &dispatch.first_group, kPushHeaderBytes);
  std::memcpy(push.data() + kPushHeaderBytes, arguments.data(), arguments.size());
  call.CmdPushConstants(commands_, context_.pipeline_layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                        kPushHeaderBytes + arguments.size(), push.data());
  call.CmdDispatch(commands_, dispatch.groups, 1, 1);
}

void CommandBuffer::add(const Copy& copy) const {
  const VkBufferCopy region{copy.from.begin.offset(), copy.to.offset(),
                            static_cast<VkDeviceSize>(copy.from.bytes)};
  context_.call.CmdCopyBuffer(commands_, Block::of(copy.from.begin).buffer(),
                              Block::of(copy.to).buffer(), 1, &region);
}

void CommandBuffer::add(const Fill& fill) const {
  context_.call.CmdFillBuffer(commands_, Block::of(fill.to.begin).buffer(), fill.to.begin.offset(),
                              fill.to.bytes, fill.word);
}

void CommandBuffer::add(const std::shared_ptr<Timestamp>& timestamp) {
  VkQueryPool pool = queries_.handle();
  if (timestamps_.empty()) {
    context_.call.CmdResetQueryPool(commands_, pool, first_query_, kMaxTimestamps);
  }
  context_.call.CmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool,
                                  first_query_ + timestamps_.size());
  timestamps_.push_back(timestamp);
}

void CommandBuffer::resolve_timestamps() {
  if (timestamps_.empty()) return;
  std::array<uint64_t, kMaxTimestamps> ticks{};
  check(context_.call.GetQueryPoolResults(
            context_.device, queries_.handle(), first_query_, timestamps_.size(), sizeof ticks,
            ticks.data(), sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "reading timestamps");
  for (size_t i = 0; i < timestamps_.size(); ++i) timestamps_[i]->ticks = ticks[i];
  timestamps_.clear();
}

}  // namespace pumice::gpu::vulkan
