#include "gpu/stream/fault_log.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "gpu/base/error.h"
#include "gpu/stream/pending_faults.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

// In the order of the FAULT_ constants of glsl/checks.glsl.
constexpr std::array kKinds = {"", " was read outside its declared range",
                               " was written outside its declared range",
                               " was accessed at a misaligned address", ""};
constexpr size_t kReported = kKinds.size() - 1;

constexpr int64_t kRecordsInBlock = 4096;
constexpr size_t kEntriesPerCollection = 1024;

// What a shader writes in a record.
struct Report {
  uint32_t code;
  alignas(16) int64_t value;
  int64_t limit;
};

void fill_in(std::string& text, std::string_view field, int64_t number) {
  const size_t at = text.find(field);
  if (at != std::string::npos) text.replace(at, field.size(), concat(number));
}

}  // namespace

FaultLog::FaultLog(const vulkan::Context& context)
    : context_(context), pending_(std::make_unique<PendingFaults>()) {
  add_records();
}

FaultLog::~FaultLog() = default;

uint32_t FaultLog::add_sites(const std::vector<std::string>& descriptions) {
  const std::lock_guard lock(mutex_);
  const auto first = static_cast<uint32_t>(sites_.size());
  sites_.insert(sites_.end(), descriptions.begin(), descriptions.end());
  return first;
}

uint32_t FaultLog::site_for(const char* operator_name, const char* message) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = complaints_.try_emplace({operator_name, message}, sites_.size());
  if (is_new) sites_.push_back(concat(operator_name, ": ", message));
  return entry->second;
}

void FaultLog::add_records() {
  constexpr int64_t kBytes = kRecordsInBlock * sizeof(Report);
  const vulkan::Block& block = *blocks_.emplace_back(
      std::make_unique<vulkan::Block>(context_, vulkan::Block::Use::kHost, kBytes));
  std::memset(block.mapped(), 0, kBytes);
  for (int64_t offset = 0; offset < kBytes; offset += sizeof(Report)) {
    free_records_.push_back({block.address() + offset, block.mapped() + offset});
  }
}

FaultLog::Record FaultLog::take_record() {
  const std::lock_guard lock(mutex_);
  if (free_records_.empty()) add_records();
  const Record record = free_records_.back();
  free_records_.pop_back();
  return record;
}

void FaultLog::report(Record record, const std::string& message) {
  const std::lock_guard lock(mutex_);
  const size_t site = std::ranges::find(sites_, message) - sites_.begin();
  if (site == sites_.size()) sites_.push_back(message);
  const auto code = static_cast<uint32_t>(site * kKinds.size() + kReported);
  *reinterpret_cast<Report*>(record.mapped) = {.code = code};
}

void FaultLog::append(const Entry& entry, std::span<const Access> accesses) {
  const std::lock_guard lock(mutex_);
  if (entry.record) ++records_in_journal_;
  if (records_in_journal_ == 0 && pending_->is_empty()) return;
  journal_.push_back(entry);
  accesses_.insert(accesses_.end(), accesses.begin(), accesses.end());
  keeps_journal_.store(true, std::memory_order_relaxed);
  if (++entries_since_collection_ == kEntriesPerCollection) is_due_ = true;
}

void FaultLog::note_command(Ticket ticket, std::span<const Access> accesses,
                            std::optional<Record> record) {
  if (!record && !keeps_journal_) return;
  append({Entry::Kind::kCommand, ticket, accesses.size(), record,
          record ? current_fault_owner() : FaultOwner{}},
         accesses);
}

void FaultLog::note_allocation(Range range) {
  if (keeps_journal_) append({Entry::Kind::kAllocation, 0, 1}, std::array{Access{range}});
}

void FaultLog::note_download(Range range) {
  if (!keeps_journal_) return;
  append({Entry::Kind::kDownload, 0, 1, {}, current_fault_owner()}, std::array{Access{range}});
}

void FaultLog::read_record(const Entry& entry, std::span<const Access> accesses) {
  const Record record = entry.record.value();
  Report& report = *reinterpret_cast<Report*>(record.mapped);
  if (report.code != 0) {
    std::string message =
        sites_.at(report.code / kKinds.size()) + kKinds[report.code % kKinds.size()];
    fill_in(message, "{value}", report.value);
    fill_in(message, "{limit}", report.limit);
    pending_->add(entry.owner, entry.ticket, std::move(message), accesses);
    report = {};
  }
  free_records_.push_back(record);
  --records_in_journal_;
}

void FaultLog::collect(Ticket finished) {
  const std::lock_guard lock(mutex_);
  auto entry = journal_.begin();
  auto first_access = accesses_.begin();
  for (; entry != journal_.end() && entry->ticket <= finished; ++entry) {
    const std::span<const Access> accesses(first_access, entry->accesses);
    first_access += std::ssize(accesses);
    if (entry->kind == Entry::Kind::kAllocation) {
      pending_->clear_taint(accesses[0].range);
    } else if (entry->kind == Entry::Kind::kDownload) {
      pending_->add_reader(entry->owner, accesses[0].range);
    } else {
      pending_->propagate(accesses);
    }
    if (entry->record) read_record(*entry, accesses);
  }
  const bool is_clean = records_in_journal_ == 0 && pending_->is_empty();
  journal_.erase(journal_.begin(), is_clean ? journal_.end() : entry);
  accesses_.erase(accesses_.begin(), is_clean ? accesses_.end() : first_access);
  keeps_journal_ = !is_clean;
  entries_since_collection_ = 0;
  is_due_ = false;
}

void FaultLog::throw_pending(const Wait& wait) {
  if (!keeps_journal_) return;
  collect(wait.ticket);
  const std::lock_guard lock(mutex_);
  if (pending_->is_empty()) return;
  const std::string message = pending_->take(current_fault_owner(), wait);
  if (!message.empty()) fail(message);
}

std::vector<std::string> FaultLog::take_untold(Ticket finished) {
  collect(finished);
  const std::lock_guard lock(mutex_);
  return pending_->take_untold();
}

}  // namespace pumice::gpu
