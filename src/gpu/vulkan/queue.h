// The device's one queue and the timeline semaphore that tells how far it has got.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/command.h"
#include "gpu/vulkan/recording.h"

namespace pumice::gpu::vulkan {

class Queue {
 public:
  explicit Queue(const Context& context);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // For one thread at a time. Waits when the GPU is far behind.
  void submit(const Batch& batch);

  Ticket submitted() const { return submitted_; }
  Ticket finished() const;

  // Returns once a submitted command has finished, and the timestamps up to it have their times.
  void wait(Ticket ticket);

 private:
  struct Submit {
    std::unique_ptr<Recording> recording;
    Ticket last;
  };

  void reclaim(Ticket finished);
  std::unique_ptr<Recording> take_recording();

  const Context& context_;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkSemaphore timeline_ = VK_NULL_HANDLE;
  std::atomic<Ticket> submitted_ = 0;

  std::mutex mutex_;  // guards the two lists
  std::deque<Submit> in_flight_;
  std::vector<std::unique_ptr<Recording>> idle_;
};

}  // namespace pumice::gpu::vulkan
