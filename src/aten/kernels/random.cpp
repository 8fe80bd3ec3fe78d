// Random numbers. ATen's own functions check the arguments, and call the stubs that are set here.
#include <ATen/Dispatch.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/bernoulli_native.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/native_dropout_backward_native.h>
#include <ATen/ops/normal_native.h>
#include <ATen/ops/random_native.h>
#include <ATen/ops/uniform_native.h>

#include "aten/core/generator.h"
#include "aten/core/kernel.h"
#include "ops/random/random.h"

namespace pumice::aten {
namespace {

// NOLINTBEGIN(performance-unnecessary-value-param): the stubs take generators by value.
using Source = std::optional<at::Generator>;

ops::Draw draw_for(const Tensor& tensor, const Source& source) {
  const Draw draw = next_draw(source, tensor.device().index());
  return {draw.seed, draw.number};
}

void require_floating(const char* name, const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), '"', name, "\" not implemented for '",
                              tensor.scalar_type(), "'");
}

void uniform(at::TensorIteratorBase& iterator, double low, double high, Source source) {
  const Tensor& self = iterator.output();
  ops::uniform(gpu_of(self), draw_for(self, source), low, high, view_of(self));
}

void normal(const at::TensorBase& base, double mean, double deviation, Source source) {
  const Tensor self(base);
  require_floating("normal", self);
  at::assert_no_internal_overlap(self);
  ops::normal(gpu_of(self), draw_for(self, source), mean, deviation, view_of(self));
}

void integers(at::TensorIteratorBase& iterator, uint64_t range, int64_t low, Source source) {
  const Tensor& self = iterator.output();
  ops::random_integers(gpu_of(self), draw_for(self, source), low, range, view_of(self));
}

// From 0 to where the dtype stops holding every whole number.
void natural_numbers(at::TensorIteratorBase& iterator, Source source) {
  AT_DISPATCH_ALL_TYPES_AND3(at::kHalf, at::kBFloat16, at::kBool, iterator.dtype(), "random", [&] {
    using Limits = std::numeric_limits<scalar_t>;
    integers(iterator, (uint64_t{1} << Limits::digits) + (Limits::is_integer ? 0 : 1), 0, source);
  });
}

void any_int64(at::TensorIteratorBase& iterator, Source source) {
  const at::ScalarType type = iterator.dtype();
  TORCH_CHECK(
      type == at::kLong || type == at::kDouble || type == at::kFloat || type == at::kBFloat16,
      "random_ over all 64 bits handles only int64, double, float and bfloat16");
  integers(iterator, 0, 0, source);
}

void bernoulli(const at::TensorBase& base, double probability, Source source) {
  const Tensor self(base);
  ops::bernoulli(gpu_of(self), draw_for(self, source), probability, view_of(self));
}

void bernoulli_each(const at::TensorBase& base, const at::TensorBase& probabilities,
                    Source source) {
  const Tensor self(base);
  const Tensor each = Tensor(probabilities).to(self.device()).expand(self.sizes());
  require_floating("bernoulli", each);
  ops::bernoulli(gpu_of(self), draw_for(self, source), view_of(each), view_of(self));
}
// NOLINTEND(performance-unnecessary-value-param)

std::tuple<Tensor, Tensor> dropout(const Tensor& input, double probability,
                                   std::optional<bool> train) {
  Tensor kept = at::empty_like(input, at::kBool);
  if (!train.value_or(true)) return {input.clone(), kept.fill_(true)};
  TORCH_CHECK(probability >= 0 && probability <= 1,
              "dropout probability has to be between 0 and 1, but got ", probability);
  require_floating("native_dropout", input);
  // The CPU's kernel takes no generator, so the fallback would draw from the wrong one.
  if (input.scalar_type() == at::kDouble && !gpu_of(input).capabilities().float64) {
    return {input.mul(kept.bernoulli_(1 - probability)).mul_(ops::dropout_scale(probability)),
            kept};
  }
  Tensor out = at::empty_like(input);
  ops::dropout(gpu_of(input), draw_for(input, std::nullopt), probability, view_of(input),
               view_of(kept), view_of(out));
  return {std::move(out), std::move(kept)};
}

// Picks one of a function's overloads, by its parameters before the generator.
template <class Result, class... Parameters>
using Overload = Result (*)(Parameters..., Source);

template <class... Parameters>
using InPlace = Overload<Tensor&, Tensor&, Parameters...>;

template <class Mean, class Deviation>
void add_normal(torch::Library& library, const char* name, const char* out_name) {
  add_kernel(library, name, Overload<Tensor, Mean, Deviation>(at::native::normal));
  add_kernel(library, out_name,
             [](Mean mean, Deviation deviation, Source source, Tensor& out) -> Tensor& {
               return at::native::normal_out(mean, deviation, std::move(source), out);
             });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  namespace native = at::native;
  native::uniform_stub.set_privateuse1_dispatch_ptr(uniform);
  native::normal_stub.set_privateuse1_dispatch_ptr(normal);
  native::random_stub.set_privateuse1_dispatch_ptr(natural_numbers);
  native::random_from_to_stub.set_privateuse1_dispatch_ptr(integers);
  native::random_full_64_bits_range_stub.set_privateuse1_dispatch_ptr(any_int64);
  native::bernoulli_scalar_stub.set_privateuse1_dispatch_ptr(bernoulli);
  native::bernoulli_tensor_stub.set_privateuse1_dispatch_ptr(bernoulli_each);

  add_kernel(library, "uniform_", native::uniform_);
  add_kernel(library, "normal_", native::normal_);
  add_normal<const Tensor&, double>(library, "normal.Tensor_float", "normal.Tensor_float_out");
  add_normal<double, const Tensor&>(library, "normal.float_Tensor", "normal.float_Tensor_out");
  add_normal<const Tensor&, const Tensor&>(library, "normal.Tensor_Tensor",
                                           "normal.Tensor_Tensor_out");
  add_kernel(library, "random_", InPlace<>(native::random_));
  add_kernel(library, "random_.to", InPlace<int64_t>(native::random_));
  add_kernel(library, "random_.from", InPlace<int64_t, std::optional<int64_t>>(native::random_));
  add_kernel(library, "bernoulli_.float", InPlace<double>(native::bernoulli_));
  add_kernel(library, "bernoulli_.Tensor", InPlace<const Tensor&>(native::bernoulli_));
  add_kernel(library, "bernoulli.out", native::bernoulli_out);
  add_kernel(library, "native_dropout", dropout);
  add_kernel(library, "native_dropout_backward", native::native_dropout_backward);
}

}  // namespace pumice::aten
