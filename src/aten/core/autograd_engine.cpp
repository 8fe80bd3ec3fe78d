#include "aten/core/autograd_engine.h"

#include <torch/csrc/autograd/engine.h>

namespace pumice::aten {
namespace {

// The engine makes its thread pool when it counts devices. Only a subclass can see that pool.
struct EngineAccess : torch::autograd::Engine {
  static constexpr auto kThreadPool = &EngineAccess::thread_pool_shared_;
};

}  // namespace

bool has_autograd_counted_devices() {
  return torch::autograd::Engine::get_default_engine().*EngineAccess::kThreadPool != nullptr;
}

}  // namespace pumice::aten
