#include "gpu/stream/pending_faults.h"

#include <algorithm>
#include <utility>

namespace pumice::gpu {
namespace {

// Past this many, an owner's new faults join an earlier one, so that following them stays cheap.
constexpr size_t kMaxSeparateFaults = 64;

}  // namespace

bool PendingFaults::Fault::taints(Range range) const {
  return std::ranges::any_of(tainted, [&](Range one) { return one.overlaps(range); });
}

void PendingFaults::Fault::taint_writes(std::span<const Access> accesses) {
  for (const auto& [range, writes] : accesses) {
    if (writes && range.bytes > 0 && std::ranges::find(tainted, range) == tainted.end()) {
      tainted.push_back(range);
    }
  }
}

bool PendingFaults::Fault::concerns(const Waiter& waiter) const {
  if (ticket > waiter.ticket) return false;
  // Once a reader has been told, the owner may have gone on to other work.
  if (owner == waiter.owner) return !has_told_a_reader || !waiter.read || taints(*waiter.read);
  return !has_told_a_reader && (waiter.read ? taints(*waiter.read) : has_ended(owner));
}

void PendingFaults::add(FaultOwner owner, Ticket ticket, std::string message,
                        std::span<const Access> accesses) {
  const auto earlier = std::ranges::find_if(faults_, [&](const Fault& fault) {
    return fault.owner == owner && !fault.has_told_a_reader;
  });
  if (faults_.size() >= kMaxSeparateFaults && earlier != faults_.end()) {
    return earlier->taint_writes(accesses);
  }
  faults_.emplace_back(Fault{owner, ticket, std::move(message)}).taint_writes(accesses);
}

void PendingFaults::propagate(std::span<const Access> accesses) {
  for (Fault& fault : faults_) {
    const auto is_tainted = [&](const Access& access) { return fault.taints(access.range); };
    if (std::ranges::any_of(accesses, is_tainted)) fault.taint_writes(accesses);
  }
}

void PendingFaults::clear_taint(Range allocated) {
  for (Fault& fault : faults_) {
    std::erase_if(fault.tainted, [&](Range one) { return one.overlaps(allocated); });
  }
  std::erase_if(
      faults_, [](const Fault& fault) { return fault.has_told_a_reader && fault.tainted.empty(); });
}

std::optional<std::string> PendingFaults::take(const Waiter& waiter) {
  const auto first =
      std::ranges::find_if(faults_, [&](const Fault& fault) { return fault.concerns(waiter); });
  if (first == faults_.end()) return std::nullopt;
  const FaultOwner owner = first->owner;
  std::string message = first->message;
  const auto goes_with_it = [&](const Fault& fault) {
    return fault.owner == owner && fault.concerns(waiter);
  };
  if (owner == waiter.owner || has_ended(owner)) {
    std::erase_if(faults_, goes_with_it);
  } else {
    for (Fault& fault : faults_) fault.has_told_a_reader |= goes_with_it(fault);
  }
  return message;
}

std::vector<std::string> PendingFaults::take_untold() {
  std::vector<std::string> messages;
  for (Fault& fault : std::exchange(faults_, {})) {
    if (!fault.has_told_a_reader && std::ranges::find(messages, fault.message) == messages.end()) {
      messages.push_back(std::move(fault.message));
    }
  }
  return messages;
}

}  // namespace pumice::gpu
