#include "aten/core/fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/native/CPUFallback.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <random>

#include "aten/core/generator.h"
#include "aten/core/kernel.h"
#include "pumice/libtorch.h"
#include "text/typed.h"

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

std::string fallback_mode() {
  const char* chosen = std::getenv("PUMICE_FALLBACK");
  std::string mode = text::keyword(chosen != nullptr ? chosen : "");
  if (mode.empty()) mode = "warn";
  TORCH_CHECK(mode == "warn" || mode == "error" || mode == "quiet",
              "PUMICE_FALLBACK must be warn, error or quiet, not '", mode, "'");
  return mode;
}

at::Generator cpu_generator_for(PhiloxState philox_state) {
  // The CPU's generator keeps only 32 bits of its seed, so all of the state is mixed into those.
  std::seed_seq mixer{philox_state.seed, philox_state.seed >> 32, philox_state.offset,
                      philox_state.offset >> 32};
  std::array<uint32_t, 1> seed{};
  mixer.generate(seed.begin(), seed.end());
  return at::detail::createCPUGenerator(seed[0]);
}

// A random operator follows and advances the device's generator, wherever it runs.
void replace_generator(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const std::vector<c10::Argument>& declared = op.schema().arguments();
  const auto parameter = std::ranges::find_if(declared, [](const c10::Argument& argument) {
    return *argument.type() == *c10::getTypePtr<std::optional<at::Generator>>();
  });
  if (parameter == declared.end()) return;
  const size_t count = declared.size();
  const auto arguments = torch::jit::last(stack, count);
  const auto on_device = std::ranges::find_if(arguments, [](const c10::IValue& argument) {
    return argument.isTensor() && argument.toTensor().is_privateuseone();
  });
  c10::IValue& generator = torch::jit::peek(stack, parameter - declared.begin(), count);
  TORCH_CHECK(on_device != arguments.end(),
              "Expected a 'cpu' device type for generator but found 'vulkan'");
  generator = cpu_generator_for(next_philox_state(generator.toOptional<at::Generator>(),
                                                  on_device->toTensor().device().index()));
}

// ATen puts results where the first tensor was, which is wrong for a 0-dim one on the CPU.
std::optional<c10::Device> device_after_cpu_scalar(c10::ArrayRef<c10::IValue> arguments) {
  bool follows_cpu = false;
  for (const c10::IValue& argument : arguments) {
    if (!argument.isTensor() || !argument.toTensor().defined()) continue;
    const Tensor& tensor = argument.toTensor();
    if (!tensor.is_cpu()) return follows_cpu ? std::optional(tensor.device()) : std::nullopt;
    follows_cpu = true;
  }
  return std::nullopt;
}

void move_new_results(const c10::FunctionSchema& schema, torch::jit::Stack& stack,
                      c10::Device device) {
  const size_t count = schema.returns().size();
  for (size_t i = 0; i < count; ++i) {
    c10::IValue& result = torch::jit::peek(stack, i, count);
    if (schema.returns()[i].alias_info() != nullptr || !result.isTensor()) continue;
    if (result.toTensor().defined()) result = result.toTensor().to(device);
  }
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
  const std::string mode = fallback_mode();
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
  replace_generator(op, *stack);
  const std::optional<c10::Device> device =
      device_after_cpu_scalar(torch::jit::last(*stack, op.schema().arguments().size()));
  // A view made on the CPU would come back as a copy.
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
  if (device) move_new_results(op.schema(), *stack, *device);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fall_back>());
}

}  // namespace pumice::aten

std::map<std::string, int64_t> pumice::libtorch::fallbacks() {
  const std::lock_guard lock(aten::counts().mutex);
  return aten::counts().by_operator;
}
