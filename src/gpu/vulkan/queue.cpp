#include "gpu/vulkan/queue.h"

#include <chrono>

#include "gpu/base/error.h"

namespace pumice::gpu::vulkan {
namespace {

using namespace std::chrono_literals;

// Exit waits for all that is in flight, and a software device takes seconds over each submit.
size_t max_in_flight(DeviceKind kind) { return kind == DeviceKind::kSoftware ? 3 : 32; }

// Waking from the driver's sleep costs more than a small kernel takes, so a wait polls first.
constexpr auto kPollingTime = 500us;

}  // namespace

Queue::Queue(const Context& context) : context_(context) {
  context.call.GetDeviceQueue(context.device, context.physical.queue_family, 0, &queue_);
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                   .pNext = &type};
  idle_.push_back(std::make_unique<CommandBuffer>(context));
  check(context.call.CreateSemaphore(context.device, &info, nullptr, &timeline_),
        "opening a device");
}

Queue::~Queue() {
  drain();
  context_.call.DestroySemaphore(context_.device, timeline_, nullptr);
}

void Queue::drain() const noexcept { context_.call.DeviceWaitIdle(context_.device); }

bool Queue::submit(const Batch& batch, Deadline deadline) {
  while (submitted_ + 1 < batch.first_ticket + batch.commands.size()) {
    std::unique_ptr<CommandBuffer> command_buffer = take_command_buffer(deadline);
    if (!command_buffer) return false;
    const std::span remaining =
        std::span(batch.commands).subspan(submitted_ + 1 - batch.first_ticket);
    const Ticket last = submitted_ + command_buffer->record(remaining, batch.arguments);

    const VkTimelineSemaphoreSubmitInfo signal{
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &last};
    VkCommandBuffer commands = command_buffer->handle();
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = &signal,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands,
                            .signalSemaphoreCount = 1,
                            .pSignalSemaphores = &timeline_};
    check(context_.call.QueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "submitting work");
    const std::lock_guard lock(mutex_);
    in_flight_.push_back({std::move(command_buffer), last});
    submitted_ = last;
  }
  return true;
}

Ticket Queue::finished() const {
  constexpr const char* kDoing = "asking how far the GPU has got";
  Ticket ticket = 0;
  check(context_.call.GetSemaphoreCounterValue(context_.device, timeline_, &ticket), kDoing);
  // A driver may release a lost device's waiters in this way, and report success.
  if (ticket == UINT64_MAX) check(VK_ERROR_DEVICE_LOST, kDoing);
  return ticket;
}

bool Queue::wait(Ticket ticket, Deadline deadline) {
  // A software device needs the processor that polling would take.
  const bool polls = context_.physical.info.kind != DeviceKind::kSoftware;
  const Deadline stop_polling = Deadline::clock::now() + (polls ? kPollingTime : 0us);
  Ticket reached = finished();
  for (; reached < ticket; reached = finished()) {
    const Deadline now = Deadline::clock::now();
    if (now >= deadline) return false;
    if (now < stop_polling) continue;
    const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                   .semaphoreCount = 1,
                                   .pSemaphores = &timeline_,
                                   .pValues = &ticket};
    check(context_.call.WaitSemaphores(context_.device, &info, (deadline - now) / 1ns),
          "waiting for the GPU");
  }
  reclaim(reached);
  return true;
}

void Queue::reclaim(Ticket finished) {
  const std::lock_guard lock(mutex_);
  while (!in_flight_.empty() && in_flight_.front().last <= finished) {
    in_flight_.front().command_buffer->resolve_timestamps();
    idle_.push_back(std::move(in_flight_.front().command_buffer));
    in_flight_.pop_front();
  }
}

// Null if no command buffer came free in time.
std::unique_ptr<CommandBuffer> Queue::take_command_buffer(Deadline deadline) {
  reclaim(finished());
  std::unique_lock lock(mutex_);
  if (idle_.empty() && in_flight_.size() < max_in_flight(context_.physical.info.kind)) {
    try {
      return std::make_unique<CommandBuffer>(context_);
    } catch (const OutOfMemory&) {
      // Tensors may have filled the device; the existing command buffers are then enough.
      if (in_flight_.empty()) throw;
    }
  }
  if (idle_.empty()) {
    const Ticket oldest = in_flight_.front().last;
    lock.unlock();
    if (!wait(oldest, deadline)) return nullptr;
    lock.lock();
  }
  std::unique_ptr<CommandBuffer> command_buffer = std::move(idle_.back());
  idle_.pop_back();
  return command_buffer;
}

}  // namespace pumice::gpu::vulkan
