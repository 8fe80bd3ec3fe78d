// The faults that shaders have reported, until the callers that they concern have been told.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/stream/command.h"
#include "gpu/stream/fault_owner.h"
#include "gpu/stream/hazard_tracker.h"

namespace pumice::gpu {

// A fault concerns its owner. It also concerns whoever reads its results first, since a thread may
// hand those on and never wait. So each fault tracks the memory that it has tainted.
class PendingFaults {
 public:
  struct Waiter {
    FaultOwner owner;
    Ticket ticket;              // what it has waited for
    std::optional<Range> read;  // empty if it waits for the whole device
  };

  bool is_empty() const { return faults_.empty(); }

  // These three follow the stream's order. A command that faults is also propagated, first.
  void add(FaultOwner owner, Ticket ticket, std::string message, std::span<const Access> accesses);
  void propagate(std::span<const Access> accesses);
  void clear_taint(Range allocated);

  // The earliest message for this waiter. Any later faults of the same owner go with it.
  std::optional<std::string> take(const Waiter& waiter);

  // The messages that nobody has been given.
  std::vector<std::string> take_untold();

 private:
  struct Fault {
    FaultOwner owner;
    Ticket ticket;
    std::string message;
    std::vector<Range> tainted = {};
    bool has_told_a_reader = false;

    bool taints(Range range) const;
    void taint_writes(std::span<const Access> accesses);
    bool concerns(const Waiter& waiter) const;
  };

  std::vector<Fault> faults_;
};

}  // namespace pumice::gpu
