#include "gpu/vulkan/queue.h"

#include <chrono>

#include "gpu/error.h"

namespace pumice::gpu::vulkan {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxInFlight = 32;

// Waking from the driver's sleep costs more than a small kernel takes, so a wait polls first.
constexpr auto kPollingTime = 500us;

}  // namespace

Queue::Queue(const Context& context) : context_(context) {
  context.call.GetDeviceQueue(context.device, context.physical.queue_family, 0, &queue_);
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                   .pNext = &type};
  idle_.push_back(std::make_unique<Recording>(context));
  check(context.call.CreateSemaphore(context.device, &info, nullptr, &timeline_),
        "opening a device");
}

Queue::~Queue() {
  context_.call.DeviceWaitIdle(context_.device);
  context_.call.DestroySemaphore(context_.device, timeline_, nullptr);
}

void Queue::submit(const Batch& batch) {
  std::span<const Command> remaining = batch.commands;
  Ticket last = batch.first_ticket - 1;
  while (!remaining.empty()) {
    std::unique_ptr<Recording> recording = take_recording();
    const size_t count = recording->record(remaining, batch.arguments);
    remaining = remaining.subspan(count);
    last += count;

    const VkTimelineSemaphoreSubmitInfo signal{
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &last};
    VkCommandBuffer commands = recording->handle();
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = &signal,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands,
                            .signalSemaphoreCount = 1,
                            .pSignalSemaphores = &timeline_};
    check(context_.call.QueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "submitting work");
    const std::lock_guard lock(mutex_);
    in_flight_.push_back({std::move(recording), last});
    submitted_ = last;
  }
}

Ticket Queue::finished() const {
  Ticket ticket = 0;
  check(context_.call.GetSemaphoreCounterValue(context_.device, timeline_, &ticket),
        "asking how far the GPU has got");
  return ticket;
}

void Queue::wait(Ticket ticket) {
  // A software device needs the processor that polling would take.
  const bool polls = context_.physical.info.kind != DeviceKind::kSoftware;
  const auto stop_polling = std::chrono::steady_clock::now() + (polls ? kPollingTime : 0us);
  Ticket reached = finished();
  for (; reached < ticket; reached = finished()) {
    if (std::chrono::steady_clock::now() < stop_polling) continue;
    const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                   .semaphoreCount = 1,
                                   .pSemaphores = &timeline_,
                                   .pValues = &ticket};
    check(context_.call.WaitSemaphores(context_.device, &info, UINT64_MAX), "waiting for the GPU");
  }
  reclaim(reached);
}

void Queue::reclaim(Ticket finished) {
  const std::lock_guard lock(mutex_);
  while (!in_flight_.empty() && in_flight_.front().last <= finished) {
    in_flight_.front().recording->resolve_timestamps();
    idle_.push_back(std::move(in_flight_.front().recording));
    in_flight_.pop_front();
  }
}

std::unique_ptr<Recording> Queue::take_recording() {
  reclaim(finished());
  std::unique_lock lock(mutex_);
  if (idle_.empty() && in_flight_.size() < kMaxInFlight) {
    try {
      return std::make_unique<Recording>(context_);
    } catch (const OutOfMemory&) {
      // Tensors may have filled the device; the recordings that exist are then enough.
      if (in_flight_.empty()) throw;
    }
  }
  if (idle_.empty()) {
    const Ticket oldest = in_flight_.front().last;
    lock.unlock();
    wait(oldest);
    lock.lock();
  }
  std::unique_ptr<Recording> recording = std::move(idle_.back());
  idle_.pop_back();
  return recording;
}

}  // namespace pumice::gpu::vulkan
