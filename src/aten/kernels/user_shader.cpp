// The operators behind torch.vulkan.compile_shader: one that writes its tensors, and the functional
// one that graphs have in its place. python/pumice/_vulkan/shaders.py sorts a call's arguments.
#include "ops/user_shader/user_shader.h"

#include <ATen/FunctionalTensorWrapper.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "aten/core/errors.h"
#include "aten/core/tensors.h"

namespace pumice::aten {
namespace {

using c10::DispatchKey;
using torch::jit::Stack;

// The arguments of both, by their places.
enum Place : uint8_t {
  kWritten,
  kRead,
  kIntegers,
  kReals,
  kSource,
  kKernel,
  kThreads,
  kGroupSize,
  kCount,
};

constexpr std::string_view kSchemaTail =
    " written, Tensor[] read, SymInt[] integers, Scalar[]? reals, str source, str kernel, "
    "SymInt threads, int? group_size) -> ";

c10::IValue& argument(Stack& stack, Place place) { return torch::jit::peek(stack, place, kCount); }

std::vector<Scalar> scalars_of(const c10::IValue& list) {
  std::vector<Scalar> scalars;
  if (list.isNone()) return scalars;
  for (const c10::IValue& item : list.toListRef()) scalars.push_back(scalar_of(item.toScalar()));
  return scalars;
}

// Returns the first of them.
const Tensor& check_tensors(const ops::UserKernel& kernel, std::span<const Tensor> written,
                            std::span<const Tensor> read) {
  const Tensor* first = nullptr;
  for (const ops::Parameter& parameter : kernel.parameters) {
    if (!parameter.is_tensor()) continue;
    std::span<const Tensor>& rest = parameter.is_written() ? written : read;
    TORCH_CHECK(!rest.empty(), "kernel ", kernel.name.text(), " lacks ", parameter.name);
    const Tensor& tensor = rest[0];
    rest = rest.subspan(1);
    if (first == nullptr) first = &tensor;
    const auto subject = [&] {
      return concat("kernel ", kernel.name.text(), ": ", parameter.name);
    };
    TORCH_CHECK(tensor.is_privateuseone(), subject(), " is on ", tensor.device(),
                ", and a shader runs only on a Vulkan device");
    if (tensor.device() != first->device()) fail_mixed_devices(first->device(), tensor.device());
    TORCH_CHECK(tensor.layout() == at::kStrided && !tensor.is_nested(), subject(),
                " is sparse or nested; pass the tensors that it is made of");
    TORCH_CHECK(find_dtype(tensor.scalar_type()), subject(), " is of ", tensor.scalar_type(),
                ", which shaders cannot load or store");
  }
  return *first;
}

// Lazy conjugates and negations go by way of copies.
void run(Stack& stack, const std::vector<Tensor>& written) {
  const ops::UserKernel& kernel = ops::user_kernel(argument(stack, kSource).toStringView(),
                                                   argument(stack, kKernel).toStringView());
  const std::vector<Tensor> read = argument(stack, kRead).toTensorVector();
  gpu::Device& device = gpu_of(check_tensors(kernel, written, read));
  ops::ShaderArguments arguments{.integers = scalars_of(argument(stack, kIntegers)),
                                 .reals = scalars_of(argument(stack, kReals)),
                                 .threads = argument(stack, kThreads).toInt(),
                                 .group_size = argument(stack, kGroupSize).toOptional<int64_t>()};
  std::vector<Tensor> resolved;
  const auto resolve = [&](const Tensor& tensor) {
    const bool is_lazy = tensor.is_conj() || tensor.is_neg();
    return view_of(resolved.emplace_back(is_lazy ? tensor.clone() : tensor));
  };
  for (const Tensor& tensor : written) {
    tensor.unsafeGetTensorImpl()->bump_version();
    arguments.written.push_back(resolve(tensor));
  }
  for (const Tensor& tensor : read) arguments.read.push_back(resolve(tensor));
  try {
    with_torch_errors([&] { ops::run_user_kernel(device, kernel, arguments); });
  } catch (const Unsupported& error) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, error.what());
  }
  for (size_t i = 0; i < written.size(); ++i) {
    if (!resolved[i].is_same(written[i])) written[i].copy_(resolved[i]);
  }
}

void run_in_place(const c10::OperatorHandle& /*op*/, Stack* stack) {
  const at::NoGradGuard no_gradients;
  run(*stack, argument(*stack, kWritten).toTensorVector());
  torch::jit::drop(*stack, kCount);
}

void run_on_copies(const c10::OperatorHandle& /*op*/, Stack* stack) {
  const at::NoGradGuard no_gradients;
  std::vector<Tensor> results = argument(*stack, kWritten).toTensorVector();
  for (Tensor& result : results) result = result.clone();
  run(*stack, results);
  torch::jit::drop(*stack, kCount);
  stack->emplace_back(std::move(results));
}

// PyTorch's own way with a custom operator that writes would hide it from the engine.
void functionalize(const c10::OperatorHandle& /*op*/, Stack* stack) {
  namespace functional = at::functionalization::impl;
  static const c10::OperatorHandle kFunctional =
      c10::Dispatcher::singleton().findSchemaOrThrow("pumice::shader", "");
  const std::vector<Tensor> written = argument(*stack, kWritten).toTensorVector();
  for (const Tensor& tensor : written) {
    TORCH_CHECK(functional::isFunctionalTensor(tensor),
                "a shader cannot write a tensor from outside the function that is functionalized");
    const auto is_same = [&](const Tensor& other) { return other.is_same(tensor); };
    TORCH_CHECK(std::ranges::count_if(written, is_same) == 1, "kernel ",
                argument(*stack, kKernel).toStringView(), ": it cannot write one tensor twice");
  }
  for (const Place place : {kWritten, kRead}) {
    std::vector<Tensor> tensors = argument(*stack, place).toTensorVector();
    for (Tensor& tensor : tensors) {
      if (!functional::isFunctionalTensor(tensor)) continue;
      functional::sync(tensor);
      tensor = functional::from_functional_tensor(tensor);
    }
    argument(*stack, place) = tensors;
  }
  {
    const at::AutoDispatchSkipFunctionalize below;
    kFunctional.callBoxed(stack);
  }
  const std::vector<Tensor> results = torch::jit::pop(*stack).toTensorVector();
  for (size_t i = 0; i < written.size(); ++i) {
    functional::replace_(written[i], results[i]);
    functional::commit_update(written[i]);
  }
  for (const Tensor& tensor : written) functional::sync(tensor);
}

template <c10::BoxedKernel::BoxedKernelFunction* kFunction>
torch::CppFunction boxed(DispatchKey key) {
  return torch::dispatch(key, torch::CppFunction::makeFromBoxedFunction<kFunction>());
}

}  // namespace

// Every device has the kernels, so that a tensor on another is refused by its name.
TORCH_LIBRARY_FRAGMENT(pumice, library) {
  using enum DispatchKey;
  library.def(concat("shader_(Tensor(a!)[]", kSchemaTail, "()").c_str());
  library.def(concat("shader(Tensor[]", kSchemaTail, "Tensor[]").c_str());
  library.impl("shader_", boxed<run_in_place>(CompositeExplicitAutograd));
  library.impl("shader_", boxed<functionalize>(Functionalize));
  library.impl("shader", boxed<run_on_copies>(CompositeExplicitAutograd));
  for (const char* name : {"shader_", "shader"}) {
    for (const DispatchKey key : {Autograd, Conjugate, Negative}) {
      library.impl(name, torch::dispatch(key, torch::CppFunction::makeFallthrough()));
    }
  }
}

}  // namespace pumice::aten
