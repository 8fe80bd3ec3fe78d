// Tells whether device memory has changed, and caches what was computed from it until it does.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "gpu/memory/allocator.h"
#include "gpu/stream/hazard_tracker.h"

namespace pumice::gpu {

// A watch on some ranges. The buffers that are attached to it are freed when any of those is
// written or freed, and when memory runs short. All that is declared here is thread-safe.
class Watch {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Buffers = std::shared_ptr<const std::vector<Buffer>>;

  // Work that is queued afterwards sees every write that the watch does not.
  Watch(const Allocator& memory, std::span<const Range> ranges);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  bool has_changed() const;

  // Does nothing if a range has changed already.
  void attach(Buffers buffers, int64_t bytes);

  // The attached buffers, or null. They then count as used.
  Buffers use();

  // Of all the watches on `memory` that have not been used since that time.
  static int64_t attached_bytes(const Allocator& memory, Time unused_since = Time::max());
  static void evict(const Allocator& memory, Time unused_since = Time::max());

  // Call these once the write is queued or done, and with no allocator locked.
  static void note_writes(std::span<const Access> accesses);
  static void note_change(Range range);

 private:
  class Registry;

  const Allocator& memory_;

  // The registry's mutex guards these.
  bool has_changed_ = false;
  Buffers buffers_;
  int64_t bytes_ = 0;
  Time last_use_;
};

}  // namespace pumice::gpu
