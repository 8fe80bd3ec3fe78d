// The device's one queue and the timeline semaphore that tells how far it has got.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/stream/pacer.h"
#include "gpu/vulkan/command_buffer.h"

namespace pumice::gpu::vulkan {

class Queue {
 public:
  // `capabilities` may be narrower than the device's own.
  Queue(const Context& context, const Capabilities& capabilities);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Submits what has not yet been submitted of a batch, so it may be called again after running
  // out of time or of memory. It waits when the GPU is far behind. For one thread at a time.
  bool submit(const Batch& batch, Deadline deadline);

  // The last command that has been wholly submitted.
  Ticket submitted() const { return submitted_; }

  // The last command that has run. Throws if the GPU was reset instead.
  Ticket finished();

  // Whether an earlier call has already found that it ran. Asks the driver nothing.
  bool is_known_finished(Ticket ticket);

  // Whether a submitted command finished in time. The timestamps up to it then have their times.
  bool wait(Ticket ticket, Deadline deadline);

  // Whether all that has been submitted, even of a grid, finished in time.
  bool wait_until_idle(Deadline deadline);

  // Returns once nothing is running, or the device is lost. Not beside submit().
  void drain() noexcept;

 private:
  // Submits are numbered from 1, and the semaphore holds the last one that ended. A long grid takes
  // several, so tickets would not do.
  using Serial = uint64_t;

  struct Submit {
    std::unique_ptr<CommandBuffer> command_buffer;
    Serial serial;
    Ticket last;
    Pacer::Time time;
  };

  struct Progress {
    Serial serial = 0;
    Ticket ticket = 0;
    Serial last_slow = 0;  // that ended so late that a watchdog may have ended it
  };

  void send(const CommandBuffer& command_buffer, const Serial* signal);
  Serial read_semaphore() const;
  void sleep_until(Serial serial, Deadline deadline) const;
  bool wait_for_submit(Serial serial, Deadline deadline);
  void reclaim(Serial ended);
  Ticket rule_out_reset();
  bool find_idle_command_buffer(Deadline deadline);

  const Context& context_;
  Pacer pacer_;
  TimestampPool timestamps_;
  CommandBuffer probe_;
  VkSemaphore timeline_ = VK_NULL_HANDLE;

  std::mutex queue_mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;
  bool is_drained_ = false;  // nothing has been sent since

  // Only submit() changes these.
  Serial last_serial_ = 0;
  std::atomic<Ticket> submitted_ = 0;
  uint32_t groups_submitted_ = 0;  // of the command after that
  std::unique_ptr<CommandBuffer> next_;
  uint32_t command_buffers_ = 1;

  std::mutex mutex_;  // guards the rest
  std::deque<Submit> in_flight_;
  std::vector<std::unique_ptr<CommandBuffer>> idle_;
  Progress ended_;
  Serial trusted_ = 0;  // ended, and not by a reset
};

}  // namespace pumice::gpu::vulkan
