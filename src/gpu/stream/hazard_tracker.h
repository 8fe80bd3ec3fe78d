// Decides where a sequence of commands needs barriers: at each read-after-write, write-after-read
// and write-after-write hazard between their byte ranges.
#pragma once

#include <span>
#include <vector>

#include "gpu/memory/pointer.h"

namespace pumice::gpu {

struct Access {
  Range range;
  bool writes = false;
};

class HazardTracker {
 public:
  // Past this many separate ranges, a barrier is cheaper than the bookkeeping.
  static constexpr size_t kMaxRanges = 1024;

  // Records the next command. Returns whether a barrier must precede it: whether it writes bytes
  // that were touched, or touches bytes that were written, since the last barrier.
  bool record(std::span<const Access> accesses);

  // Records commands that may have touched anything.
  void record_unknown() { needs_barrier_ = true; }

 private:
  // Sorted, with overlapping and adjacent ranges merged.
  class RangeSet {
   public:
    bool overlaps(Range range) const;
    void insert(Range range);
    void clear() { intervals_.clear(); }
    size_t size() const { return intervals_.size(); }

   private:
    struct Interval {
      Pointer begin;
      Pointer end;
    };
    std::vector<Interval> intervals_;
  };

  RangeSet read_;
  RangeSet written_;
  bool needs_barrier_ = false;
};

}  // namespace pumice::gpu
