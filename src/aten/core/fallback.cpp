#include "aten/core/fallback.h"

#include <ATen/native/CPUFallback.h>

#include <cstdlib>
#include <mutex>

#include "aten/core/kernel.h"
#include "pumice/libtorch.h"

namespace pumice::aten {
namespace {

struct Counts {
  std::mutex mutex;
  std::map<std::string, int64_t> by_operator;
};

Counts& counts() {
  static Counts& made = *new Counts;
  return made;
}

std::string_view fallback_mode() {
  const char* chosen = std::getenv("PUMICE_FALLBACK");
  const std::string_view mode = chosen != nullptr && *chosen != '\0' ? chosen : "warn";
  TORCH_CHECK(mode == "warn" || mode == "error" || mode == "quiet",
              "PUMICE_FALLBACK must be warn, error or quiet, not '", mode, "'");
  return mode;
}

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  CommonDevice common;
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    // Lists of optional tensors are indices, which may be on the CPU.
    if (argument.isTensor()) common.visit(argument.toTensor());
    if (argument.isTensorList()) common.visit(at::TensorList(argument.toTensorVector()));
  }
  note_fallback(c10::toString(op.operator_name()), "it has no Vulkan kernel");
  run_on_cpu(op, stack);
}

}  // namespace

void note_fallback(const std::string& operator_name, std::string_view reason) {
  const std::string_view mode = fallback_mode();
  TORCH_CHECK_NOT_IMPLEMENTED(mode != "error", operator_name, " would run on the CPU because ",
                              reason, ", and PUMICE_FALLBACK=error forbids that");
  std::unique_lock lock(counts().mutex);
  const bool is_first = counts().by_operator[operator_name]++ == 0;
  lock.unlock();
  if (is_first && mode == "warn") {
    TORCH_WARN(operator_name, " runs on the CPU because ", reason,
               ". This is slow; pumice.fallbacks() counts such calls.");
  }
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // A view made on the CPU would come back as a copy.
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fall_back>());
}

}  // namespace pumice::aten

std::map<std::string, int64_t> pumice::libtorch::fallbacks() {
  const std::lock_guard lock(aten::counts().mutex);
  return aten::counts().by_operator;
}
