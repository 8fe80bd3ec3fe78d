// torch.distributed's collectives. Tensors are staged in pinned memory, for the process group's CPU
// back end, such as Gloo, to exchange. Left out of the build where PyTorch has no distributed part.
#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "aten/core/allocators.h"

namespace pumice::aten {
namespace {

using at::Tensor;

// What a collective does with its first argument. It only reads the others.
enum class Access : uint8_t { kRead, kWritten, kUpdated };

// Returns `value` with `replace` applied to each tensor in it, through any nesting of lists.
c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<Tensor(const Tensor&)>& replace) {
  if (value.isTensor()) return replace(value.toTensor());
  if (!value.isList()) return value;
  c10::impl::GenericList mapped(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) mapped.push_back(map_tensors(item, replace));
  return mapped;
}

// The host's copies of one call's tensors.
class Staging {
 public:
  Tensor to_host(const Tensor& tensor, Access use) {
    if (!tensor.defined() || !tensor.is_privateuseone()) return tensor;
    const c10::DeviceGuard guard(device_ = tensor.device());
    Tensor host = at::detail::empty_generic(tensor.sizes(), pinned_allocator(),
                                            c10::DispatchKeySet(c10::DispatchKey::CPU),
                                            tensor.scalar_type(), std::nullopt);
    if (use != Access::kWritten) host.copy_(tensor);
    pairs_.push_back({tensor, host, use != Access::kRead});
    return host;
  }

  // Replaces each host copy in `result` with the caller's tensor. Any other tensor is a new result,
  // and is copied to the device.
  c10::IValue to_device(const c10::IValue& result) const {
    return map_tensors(result, [&](const Tensor& host) {
      for (const Pair& pair : pairs_) {
        if (pair.host.is_same(host)) return pair.original;
      }
      return host.to(device_);
    });
  }

  // Queues the copies back to the device, once. Every path that learns that the exchange is over
  // calls this.
  void copy_back() {
    const std::lock_guard lock(mutex_);
    if (is_copied_back_) return;
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    for (const Pair& pair : pairs_) {
      if (pair.is_written) pair.original.copy_(pair.host, /*non_blocking=*/true);
    }
    is_copied_back_ = true;
  }

 private:
  struct Pair {
    Tensor original;
    Tensor host;
    bool is_written;
  };

  c10::Device device_{c10::DeviceType::PrivateUse1};
  std::vector<Pair> pairs_;
  std::mutex mutex_;
  bool is_copied_back_ = false;
};

// Null for work that finishes only when it is waited for, such as Gloo's sends and reduce-scatters.
c10::intrusive_ptr<c10::ivalue::Future> future_of(c10d::Work& work) {
  try {
    return work.getFuture();
  } catch (const c10::Error&) {
    return {};
  }
}

class StagedWork final : public c10d::Work {
 public:
  StagedWork(c10::intrusive_ptr<c10d::Work> exchange, std::shared_ptr<Staging> staging)
      : c10d::Work(-1, exchange->retrieveOpType()),
        exchange_(std::move(exchange)),
        staging_(std::move(staging)) {
    const c10::intrusive_ptr<c10::ivalue::Future> future = future_of(*exchange_);
    if (!future) return;
    // A caller may wait for a later collective instead of this one.
    future->then(
        [staging = staging_](c10::ivalue::Future& done) {
          if (!done.hasError()) staging->copy_back();
          return c10::IValue();
        },
        c10::NoneType::get());
  }

  bool wait(std::chrono::milliseconds timeout) override {
    if (!exchange_->wait(timeout)) return false;
    staging_->copy_back();
    return true;
  }

  bool isCompleted() override {
    if (!exchange_->isCompleted()) return false;
    if (!exchange_->exception()) staging_->copy_back();
    return true;
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    const c10::intrusive_ptr<c10::ivalue::Future> exchanged = exchange_->getFuture();
    return exchanged->then(
        [staging = staging_](c10::ivalue::Future& done) {
          const c10::IValue result = done.value();  // throws what the exchange did
          staging->copy_back();
          return staging->to_device(result);
        },
        exchanged->elementType());
  }

  std::vector<Tensor> result() override {
    const std::vector<Tensor> results = exchange_->result();
    staging_->copy_back();
    return staging_->to_device(results).toTensorVector();
  }

  bool isSuccess() const override { return exchange_->isSuccess(); }
  std::exception_ptr exception() const override { return exchange_->exception(); }
  int sourceRank() const override { return exchange_->sourceRank(); }
  void abort() override { exchange_->abort(); }
  uint64_t getSequencenumber() const override { return exchange_->getSequencenumber(); }

 private:
  c10::intrusive_ptr<c10d::Work> exchange_;
  std::shared_ptr<Staging> staging_;
};

template <Access kFirstAccess>
void stage(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto staging = std::make_shared<Staging>();
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const size_t count = op.schema().arguments().size();
  for (size_t i = 0; i < count; ++i) {
    c10::IValue& argument = torch::jit::peek(*stack, i, count);
    argument = map_tensors(argument, [&](const Tensor& tensor) {
      return staging->to_host(tensor, i == 0 ? kFirstAccess : Access::kRead);
    });
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  const size_t results = op.schema().returns().size();
  for (size_t i = 0; i < results; ++i) {
    c10::IValue& result = torch::jit::peek(*stack, i, results);
    if (!result.isCustomClass()) {
      result = staging->to_device(result);
    } else if (auto exchange = result.toCustomClass<c10d::Work>()) {
      result = c10::intrusive_ptr<c10d::Work>(
          c10::make_intrusive<StagedWork>(std::move(exchange), staging));
    } else {
      staging->copy_back();  // a back end that has already finished
    }
  }
}

template <Access kFirstAccess>
void add(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&stage<kFirstAccess>>());
  }
}

struct IgnoreWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

TORCH_LIBRARY_IMPL(c10d, PrivateUse1, library) {
  // These replace PyTorch's own kernels, which look for a back end that knows the device.
  IgnoreWarnings ignore;
  const c10::WarningUtils::WarningHandlerGuard replacing_is_meant(&ignore);
  add<Access::kRead>(library, {"send", "barrier"});
  add<Access::kUpdated>(library, {"allreduce_", "allreduce_coalesced_", "broadcast_", "reduce_"});
  add<Access::kWritten>(
      library,
      {"allgather_", "_allgather_base_", "allgather_coalesced_", "allgather_into_tensor_coalesced_",
       "reduce_scatter_", "_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_", "gather_",
       "scatter_", "alltoall_", "alltoall_base_", "recv_", "recv_any_source_"});
}

}  // namespace pumice::aten
