#include "gpu/stream/pending_faults.h"

#include <algorithm>
#include <set>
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

bool PendingFaults::Fault::concerns(FaultOwner waiter, const FaultLog::Wait& wait) const {
  if (ticket > wait.ticket) return false;
  if (std::ranges::find(readers, waiter) != readers.end()) return true;
  // Once another thread has been told, the owner may have gone on to other work.
  if (owner == waiter) return !has_told_another || wait.is_for_all;
  return !has_told_another && (owner == wait.recorder || (wait.is_for_all && has_ended(owner)));
}

void PendingFaults::add(FaultOwner owner, Ticket ticket, std::string message,
                        std::span<const Access> accesses) {
  const auto is_like_it = [&](const Fault& fault) {
    return fault.owner == owner && !fault.has_told_another;
  };
  const auto last = std::find_if(faults_.rbegin(), faults_.rend(), is_like_it);
  if (faults_.size() >= kMaxSeparateFaults && last != faults_.rend()) {
    last->stands_for_many = true;
    return last->taint_writes(accesses);
  }
  faults_.emplace_back(Fault{owner, ticket, std::move(message)}).taint_writes(accesses);
}

void PendingFaults::add_reader(FaultOwner reader, Range read) {
  for (Fault& fault : faults_) {
    if ((reader == fault.owner || !fault.has_told_another) && fault.taints(read)) {
      fault.readers.push_back(reader);
    }
  }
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
  std::erase_if(faults_,
                [](const Fault& fault) { return fault.has_told_another && fault.tainted.empty(); });
}

std::string PendingFaults::take(FaultOwner waiter, const FaultLog::Wait& wait) {
  std::string lines;
  std::set<FaultOwner> owners;
  for (Fault& fault : std::exchange(faults_, {})) {
    if (fault.concerns(waiter, wait)) {
      if (owners.insert(fault.owner).second) lines += (lines.empty() ? "" : "\n") + fault.message;
      const bool was_read = std::erase(fault.readers, waiter) > 0;
      // Each of the results of many faults may have a reader of its own.
      fault.has_told_another = !(fault.stands_for_many && was_read);
      const bool is_over =
          fault.has_told_another && fault.readers.empty() && has_ended(fault.owner);
      if (fault.owner == waiter || is_over) continue;
    }
    faults_.push_back(std::move(fault));
  }
  return lines;
}

std::vector<std::string> PendingFaults::take_untold() {
  std::vector<std::string> messages;
  for (Fault& fault : std::exchange(faults_, {})) {
    if (!fault.has_told_another && std::ranges::find(messages, fault.message) == messages.end()) {
      messages.push_back(std::move(fault.message));
    }
  }
  return messages;
}

}  // namespace pumice::gpu
