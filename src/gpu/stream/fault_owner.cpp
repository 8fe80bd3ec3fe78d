#include "gpu/stream/fault_owner.h"

#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "gpu/base/process.h"
#include "system/process.h"

namespace pumice::gpu {
namespace {

struct LiveThreads {
  std::mutex mutex;
  std::set<FaultOwner> owners;
};

LiveThreads& live_threads() {
  static LiveThreads& made = *new LiveThreads;
  return made;
}

// A forked child has no faults, and another thread may have held the lock at the fork.
class Life {
 public:
  explicit Life(FaultOwner owner) : owner_(owner) {
    if (is_forked_child()) return;
    const std::lock_guard lock(live_threads().mutex);
    live_threads().owners.insert(owner_);
  }
  ~Life() {
    if (is_forked_child()) return;
    const std::lock_guard lock(live_threads().mutex);
    live_threads().owners.erase(owner_);
  }
  Life(const Life&) = delete;
  Life& operator=(const Life&) = delete;

 private:
  FaultOwner owner_;
};

std::atomic<std::optional<FaultOwner> (*)()> owner_lookup{nullptr};
thread_local std::optional<FaultOwner> scoped_owner;

FaultOwner this_thread() {
  // Kept apart from its Life, because a static object's destructor may still ask for it.
  thread_local const FaultOwner owner = new_fault_owner();
  system::per_thread<Life>(owner);
  return owner;
}

}  // namespace

FaultOwner current_fault_owner() {
  if (scoped_owner) return *scoped_owner;
  const auto lookup = owner_lookup.load();
  const std::optional<FaultOwner> employer = lookup != nullptr ? lookup() : std::nullopt;
  return employer ? *employer : this_thread();
}

FaultOwner new_fault_owner() {
  static std::atomic<uint64_t> count = 0;
  return FaultOwner{++count};
}

bool has_ended(FaultOwner owner) {
  const std::lock_guard lock(live_threads().mutex);
  return !live_threads().owners.contains(owner);
}

void set_fault_owner_lookup(std::optional<FaultOwner> (*lookup)()) { owner_lookup = lookup; }

FaultOwnerScope::FaultOwnerScope(FaultOwner owner) : outer_(std::exchange(scoped_owner, owner)) {}

FaultOwnerScope::~FaultOwnerScope() { scoped_owner = outer_; }

}  // namespace pumice::gpu
