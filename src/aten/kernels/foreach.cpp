// The _foreach_ operators. Lists of dense floating-point tensors take the fast path: a dispatch or
// two of multi-tensor apply. Anything else, bad arguments included, takes PyTorch's slow path,
// which calls a kernel for each tensor.
#include "ops/foreach/foreach.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/OpMathType.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <cmath>

#include "aten/core/errors.h"
#include "aten/core/tensor_lists.h"
#include "aten/kernels/without_float64.h"
#include "gpu/base/error.h"

namespace pumice::aten {
namespace {

using Tensors = std::vector<Tensor>;
using Arguments = c10::ArrayRef<c10::IValue>;

// An operator's results, which are an empty list if it works in place. nullopt asks for the slow
// path.
using Results = std::optional<Tensors>;

class Kernel final : public c10::OperatorKernel {
 public:
  using Body = std::function<Results(Arguments)>;

  explicit Kernel(Body body) : body_(std::move(body)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) {
    const size_t count = op.schema().arguments().size();
    Results results = with_torch_errors([&] { return body_(torch::jit::last(*stack, count)); });
    // The slow path is the same for every device, so the CPU's dispatch key is a way to reach it.
    if (!results) return op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
    torch::jit::drop(*stack, count);
    if (!op.schema().returns().empty()) stack->emplace_back(std::move(*results));
  }

 private:
  Body body_;
};

void add(torch::Library& library, const std::string& name, Kernel::Body body) {
  library.impl(name.c_str(),
               torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(std::move(body))));
}

bool is_computable(const Tensor& tensor, c10::Device device) {
  return is_dense_float(tensor, device) && !device_lacks_dtype(tensor);
}

bool can_use_fast_path(const Tensors& self) {
  if (self.empty() || !self[0].is_privateuseone()) return false;
  const c10::Device device = self[0].device();
  return std::ranges::all_of(self, [&](const Tensor& each) { return is_computable(each, device); });
}

bool overlap_in_part(const Tensor& first, const Tensor& second) {
  return first.is_alias_of(second) &&
         at::get_overlap_status(first, second) == at::MemOverlapStatus::Partial;
}

enum class DTypes : uint8_t { kSame, kAny };

bool pairs_with(const Tensors& self, const Tensors& other, DTypes dtypes) {
  return std::ranges::equal(self, other, [&](const Tensor& first, const Tensor& second) {
    return (dtypes == DTypes::kAny || first.dtype() == second.dtype()) &&
           is_computable(second, first.device()) && are_laid_out_alike(first, second) &&
           !overlap_in_part(first, second);
  });
}

// For in-place operators on lists, PyTorch leaves it to the kernel to bump the version counters
// that autograd checks.
Results bump_versions(const Tensors& self) {
  for (const Tensor& tensor : self) tensor.unsafeGetTensorImpl()->bump_version();
  return Tensors();
}

bool add_scalars(c10::ArrayRef<c10::IValue> values, ops::ForeachOperands& operands) {
  std::vector<Scalar>& scalars = operands.scalars.emplace_back();
  for (const c10::IValue& value : values) {
    if (!value.isDouble() && !value.isInt()) return false;
    scalars.push_back(scalar_of(value.toScalar()));
  }
  return true;
}

bool add_operand(const Tensors& self, const c10::IValue& argument, ops::ForeachOperands& operands) {
  if (argument.isTensorList()) {
    const Tensors other = argument.toTensorVector();
    if (!pairs_with(self, other, DTypes::kSame)) return false;
    operands.lists.push_back(list_of(other));
    return true;
  }
  if (argument.isList()) {
    return argument.toListRef().size() == self.size() &&
           add_scalars(argument.toListRef(), operands);
  }
  if (!argument.isTensor()) return add_scalars(argument, operands);
  const Tensor& tensor = argument.toTensor();
  if (tensor.dim() != 0 || !is_computable(tensor, self[0].device())) return false;
  operands.tensor = array_of(tensor);
  // Two tensors without dimensions promote each other.
  return std::ranges::none_of(self, [&](const Tensor& each) {
    return each.is_alias_of(tensor) || (each.dim() == 0 && each.dtype() != tensor.dtype());
  });
}

// The schemas list their arguments in the order of the ElementwiseOp's operands.
Results elementwise(const ops::ElementwiseOp& op, bool is_in_place, Arguments arguments) {
  const Tensors self = arguments[0].toTensorVector();
  if (!can_use_fast_path(self)) return std::nullopt;
  ops::ForeachOperands operands;
  operands.lists.push_back(list_of(self));
  for (const c10::IValue& argument : arguments.slice(1)) {
    if (!add_operand(self, argument, operands)) return std::nullopt;
  }
  // Some forms of add and sub have no alpha.
  if (std::ssize(arguments) < op.operands) operands.scalars.push_back({1});
  if (is_in_place) {
    ops::foreach_elementwise(gpu_of(self[0]), op, operands, operands.lists[0]);
    return bump_versions(self);
  }
  Tensors results;
  results.reserve(self.size());
  for (const Tensor& each : self) {
    results.push_back(empty_strided(each.sizes(), each.strides(), each.options()));
  }
  ops::foreach_elementwise(gpu_of(self[0]), op, operands, list_of(results));
  return results;
}

void add_elementwise(torch::Library& library, std::string_view name, std::string_view op_name,
                     std::initializer_list<std::string_view> overloads) {
  for (const std::string_view overload : overloads) {
    for (const bool is_in_place : {false, true}) {
      add(library, concat("_foreach_", name, is_in_place ? "_" : "", overload),
          std::bind_front(elementwise, ops::elementwise_op(op_name), is_in_place));
    }
  }
}

Results zero_(Arguments arguments) {
  static const ops::ElementwiseOp& fill = ops::elementwise_op("fill");
  const Tensors self = arguments[0].toTensorVector();
  if (!can_use_fast_path(self)) return std::nullopt;
  ops::foreach_elementwise(gpu_of(self[0]), fill, {.scalars = {{0}}}, list_of(self));
  return bump_versions(self);
}

Results copy_(Arguments arguments) {
  static const ops::ElementwiseOp& copy = ops::elementwise_op("copy");
  const Tensors self = arguments[0].toTensorVector();
  const Tensors source = arguments[1].toTensorVector();
  if (!can_use_fast_path(self) || !pairs_with(self, source, DTypes::kAny)) return std::nullopt;
  ops::ForeachOperands operands{.lists = {list_of(source)}};
  ops::List targets = list_of(self);
  for (size_t i = 0; i < targets.size(); ++i) {
    DType& from = operands.lists[0][i].dtype;
    if (from == targets[i].dtype) from = targets[i].dtype = bits_of(from);
  }
  ops::foreach_elementwise(gpu_of(self[0]), copy, operands, targets);
  return bump_versions(self);
}

std::optional<ops::NormOrder> order_of(const c10::IValue& argument) {
  if (!argument.isDouble() && !argument.isInt()) return std::nullopt;
  const double order = argument.toScalar().toDouble();
  if (order == 1) return ops::NormOrder::kOne;
  if (order == 2) return ops::NormOrder::kTwo;
  if (std::isinf(order) && order > 0) return ops::NormOrder::kInfinity;
  return std::nullopt;
}

Results norm(Arguments arguments) {
  const Tensors self = arguments[0].toTensorVector();
  const std::optional<ops::NormOrder> order = order_of(arguments[1]);
  const auto dtype = arguments[2].toOptional<at::ScalarType>();
  if (!order || !can_use_fast_path(self)) return std::nullopt;
  Tensors norms;
  norms.reserve(self.size());
  for (const Tensor& each : self) {
    const at::ScalarType type = dtype.value_or(each.scalar_type());
    if (type != each.scalar_type() && type != at::toOpMathType(each.scalar_type())) {
      return std::nullopt;
    }
    if (each.numel() == 0 && order == ops::NormOrder::kInfinity) return std::nullopt;
    norms.push_back(empty({}, each.options().dtype(type)));
  }
  ops::foreach_norm(gpu_of(self[0]), list_of(self), *order, list_of(norms));
  return norms;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* name : {"abs", "neg", "reciprocal", "rsqrt", "sign", "sqrt"}) {
    add_elementwise(library, name, name, {""});
  }
  for (const char* name : {"add", "sub", "mul", "div", "maximum", "minimum", "lerp"}) {
    add_elementwise(library, name, name, {".Scalar", ".ScalarList", ".List"});
  }
  for (const char* name : {"add", "mul", "div"}) add_elementwise(library, name, name, {".Tensor"});
  for (const char* name : {"addcmul", "addcdiv"}) {
    add_elementwise(library, name, name, {".Scalar", ".ScalarList"});
  }
  add_elementwise(library, "clamp_min", "maximum", {".Scalar", ".ScalarList", ".List"});
  add_elementwise(library, "clamp_max", "minimum", {".Scalar", ".ScalarList", ".List"});
  add(library, "_foreach_zero_", zero_);
  add(library, "_foreach_copy_", copy_);
  add(library, "_foreach_norm.Scalar", norm);
}

}  // namespace pumice::aten
