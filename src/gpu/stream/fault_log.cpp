#include "gpu/stream/fault_log.h"

#include <array>

#include "gpu/base/error.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

// In the order of the FAULT_ constants of glsl/checks.glsl.
constexpr std::array kKinds = {"", " was read outside its declared range",
                               " was written outside its declared range",
                               " was accessed at a misaligned address", ""};

struct Record {
  uint32_t code;
  alignas(16) int64_t value;
  int64_t limit;
};

Record& record_in(const vulkan::Block& block) { return *reinterpret_cast<Record*>(block.mapped()); }

void fill_in(std::string& text, std::string_view field, int64_t number) {
  const size_t at = text.find(field);
  if (at != std::string::npos) text.replace(at, field.size(), concat(number));
}

}  // namespace

FaultLog::FaultLog(const vulkan::Context& context)
    : record_(std::make_unique<vulkan::Block>(context, vulkan::Block::Use::kHost, sizeof(Record))) {
  record_in(*record_) = {};
}

FaultLog::~FaultLog() = default;

uint64_t FaultLog::address() const { return record_->address(); }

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

void FaultLog::throw_pending() {
  Record& record = record_in(*record_);
  // Apple's standard library is late with std::atomic_ref.
  if (__atomic_load_n(&record.code, __ATOMIC_ACQUIRE) == 0) return;
  const std::lock_guard lock(mutex_);
  const int64_t value = record.value;
  const int64_t limit = record.limit;
  const uint32_t code = __atomic_exchange_n(&record.code, 0, __ATOMIC_ACQ_REL);
  if (code == 0) return;
  std::string message = sites_.at(code / kKinds.size()) + kKinds[code % kKinds.size()];
  fill_in(message, "{value}", value);
  fill_in(message, "{limit}", limit);
  fail(message);
}

}  // namespace pumice::gpu
