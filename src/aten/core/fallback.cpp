#include "aten/core/fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_validate_sparse_coo_tensor_args.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <random>
#include <span>

#include "aten/core/generator.h"
#include "aten/core/kernel.h"
#include "aten/core/sparse_tensors.h"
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

// Lists of optional tensors are left out. They are indices, which may be on the CPU.
std::vector<Tensor> tensor_arguments(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  std::vector<Tensor> tensors;
  for (const c10::IValue& argument : torch::jit::last(stack, op.schema().arguments().size())) {
    if (argument.isTensor()) tensors.push_back(argument.toTensor());
    if (!argument.isTensorList()) continue;
    std::ranges::copy(argument.toTensorVector(), std::back_inserter(tensors));
  }
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

// Most operators have no sparse kernel at all, for which PyTorch would list its dispatch table.
c10::DispatchKey require_sparse_cpu_kernel(const c10::OperatorHandle& op,
                                           const std::vector<Tensor>& tensors) {
  const auto sparse = std::ranges::find_if(tensors, is_any_sparse);
  TORCH_CHECK_NOT_IMPLEMENTED(sparse != tensors.end(), op.operator_name(),
                              " cannot make a sparse tensor");
  const c10::DispatchKey key = std::ranges::any_of(tensors, is_compressed)
                                   ? c10::DispatchKey::SparseCsrCPU
                                   : c10::DispatchKey::SparseCPU;
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(key), op.operator_name(),
                              " has no kernel for these arguments of layout ", sparse->layout(),
                              ", on a Vulkan device or on the CPU; try to_dense()");
  return key;
}

// The CPU's kernels trust a sparse tensor's indices, and would follow bad ones into other memory.
void validate_if_sparse(const Tensor& tensor) {
  if (!is_any_sparse(tensor)) return;
  const Tensor coo = tensor.to_sparse();  // which checks a compressed tensor's offsets
  at::_validate_sparse_coo_tensor_args(coo._indices(), coo._values(), coo.sizes(),
                                       tensor.is_sparse() && tensor.is_coalesced());
}

c10::IValue moved(const c10::IValue& value, c10::Device device, bool validates) {
  if (value.isTensorList()) {
    std::vector<Tensor> tensors = value.toTensorVector();
    for (Tensor& tensor : tensors) tensor = moved(tensor, device, validates).toTensor();
    return tensors;
  }
  if (!value.isTensor() || !value.toTensor().defined()) return value;
  if (validates) validate_if_sparse(value.toTensor());
  return value.toTensor().to(device);
}

void write_back(const Tensor& out, const Tensor& result) {
  if (is_any_sparse(out)) return assign_sparse(out, result);
  at::native::resize_output(out, result.sizes());
  out.copy_(result);
}

// ATen's own fallback can write back only dense tensors.
void run_sparse_on_cpu(const c10::OperatorHandle& op, const std::vector<Tensor>& tensors,
                       torch::jit::Stack& stack) {
  const c10::DispatchKey key = require_sparse_cpu_kernel(op, tensors);
  const c10::Device device = std::ranges::find_if(tensors, &Tensor::is_privateuseone)->device();
  const std::vector<c10::Argument>& declared = op.schema().arguments();
  const std::vector<c10::IValue> given = torch::jit::pop(stack, declared.size());
  std::vector<c10::IValue> copies;
  copies.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const c10::AliasInfo* alias = declared[i].alias_info();
    TORCH_CHECK_NOT_IMPLEMENTED(alias == nullptr || (alias->isWrite() && given[i].isTensor()),
                                op.operator_name(), " cannot alias its argument '",
                                declared[i].name(), "' from the CPU");
    // A kernel may count on two of its arguments being one tensor, as smm's does.
    const auto earlier = std::span(given).first(i);
    const auto twin = std::ranges::find_if(earlier, [&](const c10::IValue& other) {
      return other.isTensor() && other.isSameIdentity(given[i]);
    });
    copies.push_back(twin != earlier.end() ? copies[twin - earlier.begin()]
                                           : moved(given[i], at::kCPU, !declared[i].is_out()));
    stack.push_back(copies.back());
  }
  op.redispatchBoxed(c10::DispatchKeySet(key), &stack);

  const std::vector<c10::Argument>& returns = op.schema().returns();
  const std::span results = std::span(stack).last(returns.size());
  for (size_t r = 0; r < returns.size(); ++r) {
    if (returns[r].alias_info() == nullptr) results[r] = moved(results[r], device, false);
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const c10::AliasInfo* alias = declared[i].alias_info();
    if (alias == nullptr) continue;
    write_back(given[i].toTensor(), copies[i].toTensor());
    for (size_t r = 0; r < returns.size(); ++r) {
      const c10::AliasInfo* returned = returns[r].alias_info();
      if (returned != nullptr && *returned == *alias) results[r] = given[i];
    }
  }
}

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  CommonDevice().visit(at::TensorList(tensor_arguments(op, *stack)));
  note_fallback(c10::toString(op.operator_name()), "it has no Vulkan kernel");
  run_on_cpu(op, stack);
}

void fall_back_if_cpu_can(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  require_sparse_cpu_kernel(op, tensor_arguments(op, *stack));
  fall_back(op, stack);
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
  const std::vector<Tensor> tensors = tensor_arguments(op, *stack);
  if (std::ranges::any_of(tensors, is_any_sparse)) return run_sparse_on_cpu(op, tensors, *stack);
  const std::optional<c10::Device> device =
      device_after_cpu_scalar(torch::jit::last(*stack, op.schema().arguments().size()));
  // A view made on the CPU would come back as a copy.
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
  if (device) move_new_results(op.schema(), *stack, *device);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fall_back>());
}

TORCH_LIBRARY_IMPL(_, SparsePrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fall_back_if_cpu_can>());
}

TORCH_LIBRARY_IMPL(_, SparseCsrPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fall_back_if_cpu_can>());
}

}  // namespace pumice::aten

std::map<std::string, int64_t> pumice::libtorch::fallbacks() {
  const std::lock_guard lock(aten::counts().mutex);
  return aten::counts().by_operator;
}
