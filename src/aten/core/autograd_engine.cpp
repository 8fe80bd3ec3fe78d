#include "aten/core/autograd_engine.h"

#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/autograd/engine.h>

#include "gpu/stream/fault_owner.h"

namespace pumice::aten {
namespace {

// The engine makes its thread pool when it counts devices. Only a subclass can see that pool.
struct EngineAccess : torch::autograd::Engine {
  static constexpr auto kThreadPool = &EngineAccess::thread_pool_shared_;
};

// PyTorch copies a thread's debug information to those that work for it. It uses no entry of this
// kind itself.
c10::DebugInfoKind owner_kind() { return c10::DebugInfoKind::PRODUCER_INFO; }

struct OwnerInfo final : c10::DebugInfoBase {
  gpu::FaultOwner owner = gpu::current_fault_owner();
};

std::optional<gpu::FaultOwner> find_inherited_owner() {
  if (const auto* info = dynamic_cast<OwnerInfo*>(c10::ThreadLocalDebugInfo::get(owner_kind()))) {
    return info->owner;
  }
  // The engine's threads never wait, so they must own nothing.
  static const gpu::FaultOwner nobody = gpu::new_fault_owner();
  return torch::autograd::get_current_graph_task_id() >= 0 ? std::optional(nobody) : std::nullopt;
}

const bool is_registered = [] {
  gpu::set_fault_owner_lookup(find_inherited_owner);
  return true;
}();

}  // namespace

// The entries form a stack, and the profiler expects to pop its own. So this one goes only first.
bool own_backward_faults() {
  using Info = c10::ThreadLocalDebugInfo;
  if (Info::get(owner_kind()) != nullptr) return true;
  if (Info::current() != nullptr) return false;
  Info::_push(owner_kind(), std::make_shared<OwnerInfo>());
  return true;
}

bool has_autograd_counted_devices() {
  return torch::autograd::Engine::get_default_engine().*EngineAccess::kThreadPool != nullptr;
}

}  // namespace pumice::aten
