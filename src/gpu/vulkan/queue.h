// The device's one queue and the timeline semaphore that tells how far it has got.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/vulkan/command_buffer.h"

namespace pumice::gpu::vulkan {

class Queue {
 public:
  explicit Queue(const Context& context);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Submits what has not yet been submitted of a batch, so it may be called again after running
  // out of time or of memory. It waits when the GPU is far behind. For one thread at a time.
  bool submit(const Batch& batch, Deadline deadline);

  Ticket submitted() const { return submitted_; }
  Ticket finished() const;

  // Whether a submitted command finished in time. The timestamps up to it then have their times.
  bool wait(Ticket ticket, Deadline deadline);

  // Returns once nothing is running, or the device is lost. Not beside submit().
  void drain() const noexcept;

 private:
  struct Submit {
    std::unique_ptr<CommandBuffer> command_buffer;
    Ticket last;
  };

  void reclaim(Ticket finished);
  std::unique_ptr<CommandBuffer> take_command_buffer(Deadline deadline);

  const Context& context_;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkSemaphore timeline_ = VK_NULL_HANDLE;
  std::atomic<Ticket> submitted_ = 0;

  std::mutex mutex_;  // guards the two lists
  std::deque<Submit> in_flight_;
  std::vector<std::unique_ptr<CommandBuffer>> idle_;
};

}  // namespace pumice::gpu::vulkan
