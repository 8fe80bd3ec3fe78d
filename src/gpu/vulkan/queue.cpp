#include "gpu/vulkan/queue.h"

#include <algorithm>
#include <chrono>

#include "gpu/base/error.h"

namespace pumice::gpu::vulkan {
namespace {

using namespace std::chrono_literals;

// Exit waits for all that is in flight, and a software device takes seconds over each submit.
uint32_t max_in_flight(DeviceKind kind) {
  return kind == DeviceKind::kSoftware ? 3 : CommandBuffer::kMaxInPool;
}

// Waking from the driver's sleep costs more than a small kernel takes, so a wait polls first: for
// as long as a token may take, unless the processor shares its power with the GPU, or is the
// device.
std::chrono::microseconds polling_time(DeviceKind kind) {
  if (kind == DeviceKind::kSoftware) return 0us;
  return kind == DeviceKind::kIntegrated ? 500us : 20ms;
}

// An idle GPU gets the start of a long batch at once, and runs that while the rest is recorded.
constexpr size_t kFirstCommands = 16;
constexpr size_t kGrowth = 3;

// No watchdog acts this soon.
constexpr auto kSlowSubmit = 100ms;

}  // namespace

Queue::Queue(const Context& context, const Capabilities& capabilities)
    : context_(context),
      pacer_(capabilities.compute_units, context.physical.guesses_compute_units),
      timestamps_(context),
      probe_(context, pacer_, timestamps_, 0),
      next_(std::make_unique<CommandBuffer>(context, pacer_, timestamps_, 0)) {
  context.call.GetDeviceQueue(context.device, context.physical.queue_family, 0, &queue_);
  probe_.record_nothing();
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                   .pNext = &type};
  check(context.call.CreateSemaphore(context.device, &info, nullptr, &timeline_),
        "opening a device");
}

Queue::~Queue() {
  drain();
  context_.call.DestroySemaphore(context_.device, timeline_, nullptr);
}

void Queue::drain() noexcept {
  const std::lock_guard lock(queue_mutex_);
  // At exit it is called again, perhaps after a layer's own exit code.
  if (!is_drained_) is_drained_ = context_.call.DeviceWaitIdle(context_.device) == VK_SUCCESS;
}

void Queue::send(const CommandBuffer& command_buffer, const Serial* signal) {
  const uint32_t signals = signal != nullptr ? 1 : 0;
  const VkTimelineSemaphoreSubmitInfo values{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = signals,
      .pSignalSemaphoreValues = signal};
  VkCommandBuffer commands = command_buffer.handle();
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = signals,
                          .pSignalSemaphores = &timeline_};
  const std::lock_guard lock(queue_mutex_);
  is_drained_ = false;
  check(context_.call.QueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "submitting work");
}

bool Queue::submit(const Batch& batch, Deadline deadline) {
  const bool is_long = batch.commands.size() > kFirstCommands * kGrowth;
  size_t most =
      is_long && read_semaphore() == last_serial_ ? kFirstCommands : batch.commands.size();
  while (submitted_ + 1 < batch.first_ticket + batch.commands.size()) {
    if (!next_ && !find_idle_command_buffer(deadline)) return false;
    const std::span remaining =
        std::span(batch.commands).subspan(submitted_ + 1 - batch.first_ticket);
    const CommandBuffer::Extent extent = next_->record(
        remaining.first(std::min(most, remaining.size())), batch.arguments, groups_submitted_);
    most = std::min(most * kGrowth, batch.commands.size());
    const Serial serial = last_serial_ + 1;
    const Pacer::Time time = Pacer::Time::clock::now();
    send(*next_, &serial);
    last_serial_ = serial;
    groups_submitted_ = extent.groups;
    const std::lock_guard lock(mutex_);
    in_flight_.push_back({std::move(next_), serial, submitted_ + extent.commands, time});
    submitted_ += extent.commands;
  }
  return true;
}

Queue::Serial Queue::read_semaphore() const {
  constexpr const char* kDoing = "asking how far the GPU has got";
  Serial serial = 0;
  check(context_.call.GetSemaphoreCounterValue(context_.device, timeline_, &serial), kDoing);
  // A driver may release a lost device's waiters in this way, and report success.
  if (serial == UINT64_MAX) check(VK_ERROR_DEVICE_LOST, kDoing);
  return serial;
}

void Queue::sleep_until(Serial serial, Deadline deadline) const {
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline_,
                                 .pValues = &serial};
  const Deadline now = Deadline::clock::now();
  const int64_t nanoseconds = deadline > now ? (deadline - now) / 1ns : 0;
  check(context_.call.WaitSemaphores(context_.device, &info, nanoseconds), "waiting for the GPU");
}

bool Queue::wait_for_submit(Serial serial, Deadline deadline) {
  const Deadline stop_polling = Deadline::clock::now() + polling_time(context_.physical.info.kind);
  Serial ended = read_semaphore();
  for (; ended < serial; ended = read_semaphore()) {
    const Deadline now = Deadline::clock::now();
    if (now >= deadline) return false;
    if (now >= stop_polling) sleep_until(serial, deadline);
  }
  reclaim(ended);
  return true;
}

void Queue::reclaim(Serial ended) {
  const std::lock_guard lock(mutex_);
  const Pacer::Time now = Pacer::Time::clock::now();
  while (!in_flight_.empty() && in_flight_.front().serial <= ended) {
    Submit& oldest = in_flight_.front();
    oldest.command_buffer->resolve_timestamps();
    pacer_.learn(oldest.command_buffer->telling_work(), oldest.time, now);
    ended_.serial = oldest.serial;
    ended_.ticket = oldest.last;
    if (now - oldest.time > kSlowSubmit) ended_.last_slow = oldest.serial;
    idle_.push_back(std::move(oldest.command_buffer));
    in_flight_.pop_front();
  }
}

// A reset signals the semaphore too, and Mesa's drivers then report its value without complaint.
// Most of them ask the kernel about resets in a wait. RADV finds out only when the kernel refuses a
// submit.
Ticket Queue::rule_out_reset() {
  std::unique_lock lock(mutex_);
  const Progress ended = ended_;
  const Serial trusted = trusted_;
  if (ended.serial == trusted) return ended.ticket;
  lock.unlock();
  sleep_until(ended.serial, Deadline::min());
  if (ended.last_slow > trusted) send(probe_, nullptr);
  lock.lock();
  trusted_ = std::max(trusted_, ended.serial);
  return ended.ticket;
}

Ticket Queue::finished() {
  reclaim(read_semaphore());
  return rule_out_reset();
}

bool Queue::is_known_finished(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  return ticket <= ended_.ticket && ended_.serial == trusted_;
}

bool Queue::wait(Ticket ticket, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const Serial serial =
      ticket <= ended_.ticket
          ? ended_.serial
          : std::ranges::lower_bound(in_flight_, ticket, {}, &Submit::last)->serial;
  lock.unlock();
  if (!wait_for_submit(serial, deadline)) return false;
  rule_out_reset();
  return true;
}

bool Queue::wait_until_idle(Deadline deadline) {
  std::unique_lock lock(mutex_);
  if (in_flight_.empty()) return true;
  const Serial last = in_flight_.back().serial;
  lock.unlock();
  return wait_for_submit(last, deadline);
}

// Puts one in next_, if one comes free in time.
bool Queue::find_idle_command_buffer(Deadline deadline) {
  reclaim(read_semaphore());
  std::unique_lock lock(mutex_);
  if (idle_.empty() && command_buffers_ < max_in_flight(context_.physical.info.kind)) {
    try {
      next_ = std::make_unique<CommandBuffer>(context_, pacer_, timestamps_, command_buffers_);
      ++command_buffers_;
      return true;
    } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch)
      // Tensors may have filled the device; the existing command buffers are then enough.
    }
  }
  if (idle_.empty()) {
    const Serial oldest = in_flight_.front().serial;
    lock.unlock();
    if (!wait_for_submit(oldest, deadline)) return false;
    lock.lock();
  }
  next_ = std::move(idle_.back());
  idle_.pop_back();
  return true;
}

}  // namespace pumice::gpu::vulkan
