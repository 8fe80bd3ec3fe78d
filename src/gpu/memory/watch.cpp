#include "gpu/memory/watch.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "gpu/base/process.h"

namespace pumice::gpu {

// The watches whose ranges have not changed. A Pointer is unique in the process, so one registry
// serves all devices. Freeing a buffer comes back here, so none is freed with the mutex held.
class Watch::Registry {
 public:
  static Registry& get() {
    static Registry& made = *new Registry;
    return made;
  }

  bool is_empty() const { return is_empty_; }
  std::mutex& mutex() { return mutex_; }

  // The rest need the mutex.

  const std::vector<Watch*>& watches() const { return watches_; }

  void add(Watch& watch, std::span<const Range> ranges) {
    intervals_.reserve(intervals_.size() + ranges.size());
    watches_.push_back(&watch);
    const auto fresh = intervals_.end() - intervals_.begin();
    for (const Range range : ranges) {
      if (range.bytes > 0) intervals_.push_back({range.begin, range.begin + range.bytes, &watch});
    }
    std::ranges::sort(intervals_.begin() + fresh, intervals_.end(), {}, &Interval::begin);
    std::ranges::inplace_merge(intervals_, intervals_.begin() + fresh, {}, &Interval::begin);
    reindex();
  }

  void remove(const Watch& watch) {
    std::erase(watches_, &watch);
    std::erase_if(intervals_, [&](const Interval& one) { return one.watch == &watch; });
    reindex();
  }

  // Any watch on a part of `range`, or null.
  Watch* find(Range range) const {
    const auto first = std::ranges::upper_bound(intervals_, range.begin, {}, &Interval::max_end);
    const bool overlaps =
        range.bytes > 0 && first != intervals_.end() && first->begin < range.begin + range.bytes;
    return overlaps ? first->watch : nullptr;
  }

 private:
  struct Interval {
    Pointer begin;
    Pointer end;
    Watch* watch;
    Pointer max_end = {};  // of this interval and all before it
  };

  void reindex() {
    Pointer max_end;
    for (Interval& one : intervals_) one.max_end = max_end = std::max(max_end, one.end);
    is_empty_ = intervals_.empty();
  }

  std::atomic<bool> is_empty_ = true;
  std::mutex mutex_;
  std::vector<Watch*> watches_;
  std::vector<Interval> intervals_;  // by their beginnings
};

Watch::Watch(const Allocator& memory, std::span<const Range> ranges) : memory_(memory) {
  refuse_forked_child();
  const std::lock_guard lock(Registry::get().mutex());
  Registry::get().add(*this, ranges);
}

Watch::~Watch() {
  // Another thread may have held the lock at the moment of the fork.
  if (is_forked_child()) return;
  const std::lock_guard lock(Registry::get().mutex());
  if (!has_changed_) Registry::get().remove(*this);
}

bool Watch::has_changed() const {
  const std::lock_guard lock(Registry::get().mutex());
  return has_changed_;
}

void Watch::attach(Buffers buffers, int64_t bytes) {
  const std::lock_guard lock(Registry::get().mutex());
  if (has_changed_) return;
  buffers_.swap(buffers);
  bytes_ = bytes;
  last_use_ = Time::clock::now();
}

Watch::Buffers Watch::use() {
  const std::lock_guard lock(Registry::get().mutex());
  last_use_ = Time::clock::now();
  return buffers_;
}

int64_t Watch::attached_bytes(const Allocator& memory, Time unused_since) {
  const std::lock_guard lock(Registry::get().mutex());
  int64_t bytes = 0;
  for (const Watch* watch : Registry::get().watches()) {
    if (&watch->memory_ == &memory && watch->last_use_ < unused_since) bytes += watch->bytes_;
  }
  return bytes;
}

void Watch::evict(const Allocator& memory, Time unused_since) {
  if (Registry::get().is_empty() || is_forked_child()) return;
  std::vector<Buffers> evicted;
  const std::lock_guard lock(Registry::get().mutex());
  for (Watch* watch : Registry::get().watches()) {
    if (&watch->memory_ != &memory || watch->last_use_ >= unused_since) continue;
    evicted.push_back(std::move(watch->buffers_));
    watch->bytes_ = 0;
  }
}

void Watch::note_writes(std::span<const Access> accesses) {
  Registry& registry = Registry::get();
  if (registry.is_empty()) return;
  std::vector<Buffers> stale;
  const std::lock_guard lock(registry.mutex());
  for (const auto& [range, writes] : accesses) {
    if (!writes) continue;
    while (Watch* watch = registry.find(range)) {
      watch->has_changed_ = true;
      registry.remove(*watch);
      if (watch->buffers_) stale.push_back(std::move(watch->buffers_));
    }
  }
}

void Watch::note_change(Range range) {
  const Access access{range, true};
  note_writes({&access, 1});
}

}  // namespace pumice::gpu
