// Who answers for a fault that a shader reports: the thread that queued the work.
#pragma once

#include <cstdint>
#include <optional>

namespace pumice::gpu {

// Never used twice in a process.
enum class FaultOwner : uint64_t {};

// This thread, unless it is working for another.
FaultOwner current_fault_owner();

// One that is no thread, and so counts as ended.
FaultOwner new_fault_owner();

bool has_ended(FaultOwner owner);

// A framework that hands work to threads of its own says with this whom the calling one works for.
void set_fault_owner_lookup(std::optional<FaultOwner> (*lookup)());

// While one exists, its thread queues work, and is told of faults, as `owner`.
class FaultOwnerScope {
 public:
  explicit FaultOwnerScope(FaultOwner owner);
  ~FaultOwnerScope();
  FaultOwnerScope(const FaultOwnerScope&) = delete;
  FaultOwnerScope& operator=(const FaultOwnerScope&) = delete;

 private:
  std::optional<FaultOwner> outer_;
};

}  // namespace pumice::gpu
