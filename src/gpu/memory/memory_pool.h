// Memory that is set aside for captured work.
#pragma once

#include <mutex>
#include <vector>

#include "gpu/memory/allocator.h"

namespace pumice::gpu {

// While one exists, the blocks that were made for it serve only the captures that name it, and are
// not released even if empty: a replay still uses the buffers that were freed during its capture.
class MemoryPool {
 public:
  // For a freed host buffer, which may hold what a replay uploads.
  void keep(Buffer buffer) {
    const std::lock_guard lock(mutex_);
    kept_.push_back(std::move(buffer));
  }

 private:
  std::mutex mutex_;
  std::vector<Buffer> kept_;
};

}  // namespace pumice::gpu
