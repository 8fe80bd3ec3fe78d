#include "gpu/stream/hazard_tracker.h"

#include <algorithm>
#include <utility>

namespace pumice::gpu {

bool HazardTracker::RangeSet::overlaps(Range range) const {
  const auto next = std::ranges::upper_bound(intervals_, range.begin, {}, &Interval::end);
  return range.bytes > 0 && next != intervals_.end() && next->begin < range.begin + range.bytes;
}

void HazardTracker::RangeSet::insert(Range range) {
  if (range.bytes == 0) return;
  Interval merged{range.begin, range.begin + range.bytes};
  const auto first = std::ranges::lower_bound(intervals_, merged.begin, {}, &Interval::end);
  auto last = first;
  for (; last != intervals_.end() && last->begin <= merged.end; ++last) {
    merged = {std::min(merged.begin, last->begin), std::max(merged.end, last->end)};
  }
  intervals_.insert(intervals_.erase(first, last), merged);
}

bool HazardTracker::record(std::span<const Access> accesses) {
  const bool conflicts = std::ranges::any_of(accesses, [&](const Access& access) {
    return written_.overlaps(access.range) || (access.writes && read_.overlaps(access.range));
  });
  const bool barrier = std::exchange(needs_barrier_, false) || conflicts ||
                       read_.size() + written_.size() >= kMaxRanges;
  if (barrier) {
    read_.clear();
    written_.clear();
  }
  for (const Access& access : accesses) (access.writes ? written_ : read_).insert(access.range);
  return barrier;
}

}  // namespace pumice::gpu
