// The faults that shaders have reported, until the callers that they concern have been told.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/stream/fault_log.h"

namespace pumice::gpu {

// A fault concerns its owner. Until then it also concerns whoever first reads its results, since a
// thread may hand those on and never wait. So each fault tracks the memory that it has tainted.
class PendingFaults {
 public:
  bool is_empty() const { return faults_.empty(); }

  // These four follow the stream's order.
  void add(FaultOwner owner, Ticket ticket, std::string message, std::span<const Access> accesses);
  void propagate(std::span<const Access> accesses);
  void add_reader(FaultOwner reader, Range read);
  void clear_taint(Range allocated);

  // The earliest message of each owner whose faults concern the waiter, a line each, or else "".
  std::string take(FaultOwner waiter, const FaultLog::Wait& wait);

  // The messages that nobody has been given.
  std::vector<std::string> take_untold();

 private:
  struct Fault {
    FaultOwner owner;
    Ticket ticket;
    std::string message;
    std::vector<Range> tainted = {};
    std::vector<FaultOwner> readers = {};  // who are yet to be told
    bool has_told_another = false;
    bool stands_for_many = false;

    bool taints(Range range) const;
    void taint_writes(std::span<const Access> accesses);
    bool concerns(FaultOwner waiter, const FaultLog::Wait& wait) const;
  };

  std::vector<Fault> faults_;
};

}  // namespace pumice::gpu
