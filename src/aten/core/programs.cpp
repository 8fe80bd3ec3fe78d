#include "aten/core/programs.h"

#include <torch/library.h>

#include <atomic>
#include <map>

#include "aten/core/devices.h"
#include "aten/core/errors.h"
#include "aten/core/generator.h"
#include "aten/core/precision.h"
#include "aten/core/tensors.h"
#include "graph/runtime/program.h"
#include "graph/serialization/traced.h"
#include "ops/gemm/policy.h"

namespace pumice::aten {
namespace {

std::atomic<InterpreterLock> interpreter_lock = nullptr;

struct Registry {
  std::mutex mutex;
  std::map<int64_t, std::shared_ptr<graph::Program>> programs;
  int64_t next = 0;
};

Registry& registry() {
  static Registry& made = *new Registry;
  return made;
}

std::shared_ptr<graph::Program> find_program(int64_t number) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().programs.find(number);
  TORCH_CHECK(found != registry().programs.end(), "there is no graph number ", number);
  return found->second;
}

IntArrayRef list_of(const ops::Dims& dims) { return {dims.begin(), dims.end()}; }

// Planning writes nothing. If the call itself is wrong, eager mode says so in PyTorch's words.
std::shared_ptr<const graph::Plan> plan_or_refuse(graph::Program& program, gpu::Device& device,
                                                  std::span<const ops::View> inputs,
                                                  IntArrayRef symbols) {
  try {
    return program.plan(device, inputs, symbols);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail<Unsupported>(error.what());
  }
}

std::vector<Tensor> run_program(graph::Program& program, int index,
                                c10::ArrayRef<c10::IValue> tensors, IntArrayRef symbols) {
  std::vector<ops::View> inputs;
  inputs.reserve(tensors.size());
  std::vector<Tensor> copies;
  for (const c10::IValue& value : tensors) {
    const Tensor& tensor = value.toTensor();
    const bool is_lazy = tensor.is_neg() || tensor.is_conj() || tensor._is_zerotensor();
    if (is_lazy && program.mutates(inputs.size())) {
      fail<Unsupported>("it changes an input that is negated or conjugated lazily");
    }
    inputs.push_back(view_of(is_lazy ? copies.emplace_back(tensor.clone()) : tensor));
  }
  for (const size_t alias : program.find_aliases(inputs)) {
    inputs[alias] = view_of(copies.emplace_back(tensors[alias].toTensor().clone()));
  }
  const std::shared_ptr<const graph::Plan> plan =
      plan_or_refuse(program, device_at(index), inputs, symbols);
  const auto options = at::TensorOptions(c10::Device(c10::DeviceType::PrivateUse1, index));
  std::vector<Tensor> outputs;
  std::vector<gpu::Pointer> pointers;
  for (const ops::View& layout : plan->outputs()) {
    outputs.push_back(empty_strided(list_of(layout.sizes), list_of(layout.strides),
                                    options.dtype(scalar_type_of(layout.dtype))));
    pointers.push_back(pointer_of(outputs.back()));
  }
  const PhiloxState philox_state =
      plan->philox_offsets() > 0 ? next_philox_state(std::nullopt, index, plan->philox_offsets())
                                 : PhiloxState{};
  plan->run(inputs, pointers, {philox_state.seed, philox_state.offset});
  return outputs;
}

// NotImplementedError means that nothing was written, and that the caller may run the graph
// eagerly.
std::vector<Tensor> run_graph(int64_t number, int64_t device, c10::ArrayRef<c10::IValue> inputs,
                              IntArrayRef symbols, bool tunes) {
  const ops::GemmPolicyScope policy({allows_less_precise_matmul(), tunes, allows_float16_sums()});
  try {
    return with_torch_errors([&] {
      return run_program(*find_program(number), static_cast<int>(device), inputs, symbols);
    });
  } catch (const Unsupported& error) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, error.what());
  }
}

// PyTorch takes the interpreter's lock whenever it lets go of a tensor that only Python then holds.
// Taking it once for all the weights halves what a call with hundreds of them costs.
void run_graph_boxed(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const size_t count = op.schema().arguments().size();
  const c10::ArrayRef<c10::IValue> given = torch::jit::last(*stack, count);
  std::vector<Tensor> outputs = run_graph(given[0].toInt(), given[1].toInt(), given[2].toListRef(),
                                          given[3].toIntVector(), given[4].toBool());
  const auto drop_arguments = [&] { torch::jit::drop(*stack, count); };
  if (const InterpreterLock with_lock = interpreter_lock) {
    with_lock(drop_arguments);
  } else {
    drop_arguments();
  }
  stack->emplace_back(std::move(outputs));
}

}  // namespace

void set_interpreter_lock(InterpreterLock lock) { interpreter_lock = lock; }

int64_t add_program(std::string_view traced_graph, std::vector<size_t> weights) {
  auto program =
      std::make_shared<graph::Program>(graph::read_traced_graph(traced_graph), std::move(weights));
  const std::lock_guard lock(registry().mutex);
  registry().programs[registry().next] = std::move(program);
  return registry().next++;
}

void remove_program(int64_t number) {
  const std::lock_guard lock(registry().mutex);
  registry().programs.erase(number);
}

TORCH_LIBRARY(pumice, library) {
  library.def(
      "run_graph(int graph, int device, Tensor[] inputs, int[] symbols, bool tunes) -> Tensor[]",
      torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd,
                      torch::CppFunction::makeFromBoxedFunction<run_graph_boxed>()));
  // It runs only inside graphs whose gradients and versions AOTAutograd looks after. The other
  // keys would put copies in the place of lazy inputs, and so lose the changes to those.
  using enum c10::DispatchKey;
  for (const c10::DispatchKey key : {Autograd, Negative, Conjugate, ZeroTensor}) {
    library.impl("run_graph", torch::dispatch(key, torch::CppFunction::makeFallthrough()));
  }
}

}  // namespace pumice::aten
