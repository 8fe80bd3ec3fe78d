// What the adapters of torchvision's operators share. The dispatcher keeps their kernels until
// torchvision declares the operators, so it may be imported at any time, or never.
#pragma once

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "aten/core/kernel.h"

namespace pumice::aten {

// A kernel for autocast. As on CUDA, the operator computes in float32, and its first result has the
// dtype of its first argument.
inline void call_in_float32(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastPrivateUse1);
  const size_t first = stack->size() - op.schema().arguments().size();
  const at::ScalarType dtype = (*stack)[first].toTensor().scalar_type();
  for (c10::IValue& argument : std::span(*stack).subspan(first)) {
    if (argument.isTensor() && at::isReducedFloatingType(argument.toTensor().scalar_type())) {
      argument = argument.toTensor().to(at::kFloat);
    }
  }
  op.callBoxed(stack);
  (*stack)[first] = (*stack)[first].toTensor().to(dtype);
}

inline void add_float32_autocast(torch::Library& library, const char* name) {
  library.impl(name, torch::CppFunction::makeFromBoxedFunction<&call_in_float32>());
}

// For a gradient that is summed with atomics. The CPU's is deterministic.
inline void leave_to_cpu_if_deterministic(const char* kernel) {
  at::Context& context = at::globalContext();
  if (context.deterministicAlgorithms() && !context.deterministicAlgorithmsWarnOnly()) {
    fail<Unsupported>("its Vulkan kernel is not deterministic");
  }
  at::Context::alertNotDeterministic(kernel);
}

}  // namespace pumice::aten
