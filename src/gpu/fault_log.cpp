#include "gpu/fault_log.h"

#include <array>
#include <atomic>

#include "gpu/error.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

// In the order of the FAULT_ constants of glsl/checks.glsl.
constexpr std::array kKinds = {"", "was read outside its declared range",
                               "was written outside its declared range",
                               "was accessed at a misaligned address"};

std::atomic_ref<uint32_t> word_in(const vulkan::Block& block) {
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(block.mapped()));
}

}  // namespace

FaultLog::FaultLog(const vulkan::Context& context)
    : word_(std::make_unique<vulkan::Block>(context, vulkan::Block::Use::kHost, sizeof(uint32_t))) {
  word_in(*word_) = 0;
}

FaultLog::~FaultLog() = default;

uint64_t FaultLog::address() const { return word_->address(); }

uint32_t FaultLog::add_sites(const std::vector<std::string>& descriptions) {
  const std::lock_guard lock(mutex_);
  const auto first = static_cast<uint32_t>(sites_.size());
  sites_.insert(sites_.end(), descriptions.begin(), descriptions.end());
  return first;
}

void FaultLog::throw_pending() {
  if (word_in(*word_) == 0) return;
  const uint32_t code = word_in(*word_).exchange(0);
  if (code == 0) return;
  const std::lock_guard lock(mutex_);
  fail(sites_.at(code / kKinds.size()), ' ', kKinds[code % kKinds.size()]);
}

}  // namespace pumice::gpu
