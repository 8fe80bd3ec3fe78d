// Random numbers. Where it can, ATen's own function checks the arguments, and calls a stub that is
// set here.
#include <ATen/Dispatch.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/bernoulli_native.h>
#include <ATen/ops/cauchy_native.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/exponential_native.h>
#include <ATen/ops/geometric_native.h>
#include <ATen/ops/log_normal_native.h>
#include <ATen/ops/native_dropout_backward_native.h>
#include <ATen/ops/normal_native.h>
#include <ATen/ops/random_native.h>
#include <ATen/ops/uniform_native.h>

#include "aten/core/generator.h"
#include "aten/core/kernel.h"
#include "aten/kernels/without_float64.h"
#include "ops/random/multinomial.h"
#include "ops/random/parametric.h"
#include "ops/random/random.h"

namespace pumice::aten {
namespace {

// NOLINTBEGIN(performance-unnecessary-value-param): the stubs take generators by value.
using OptionalGenerator = std::optional<at::Generator>;

ops::PhiloxState philox_state_for(const Tensor& tensor, const OptionalGenerator& generator) {
  const PhiloxState philox_state = next_philox_state(generator, tensor.device().index());
  return {philox_state.seed, philox_state.offset};
}

void require_floating(const char* name, const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), '"', name, "\" not implemented for '",
                              tensor.scalar_type(), "'");
}

void uniform(at::TensorIteratorBase& iterator, double low, double high,
             OptionalGenerator generator) {
  const Tensor& self = iterator.output();
  ops::uniform(gpu_of(self), philox_state_for(self, generator), low, high, view_of(self));
}

void normal(const at::TensorBase& base, double mean, double stddev, OptionalGenerator generator) {
  const Tensor self(base);
  require_floating("normal", self);
  at::assert_no_internal_overlap(self);
  ops::normal(gpu_of(self), philox_state_for(self, generator), mean, stddev, view_of(self));
}

void log_normal(at::TensorIteratorBase& iterator, double mean, double stddev,
                OptionalGenerator generator) {
  const Tensor& self = iterator.output();
  require_floating("log_normal", self);
  ops::log_normal(gpu_of(self), philox_state_for(self, generator), mean, stddev, view_of(self));
}

void cauchy(at::TensorIteratorBase& iterator, double median, double scale,
            OptionalGenerator generator) {
  const Tensor& self = iterator.output();
  ops::cauchy(gpu_of(self), philox_state_for(self, generator), median, scale, view_of(self));
}

void exponential(at::TensorIteratorBase& iterator, double rate, OptionalGenerator generator) {
  const Tensor& self = iterator.output();
  TORCH_CHECK(self.is_floating_point(),
              "Exponential distribution is a continuous probability distribution. dtype must be a "
              "floating point but you specified ",
              self.dtype());
  ops::exponential(gpu_of(self), philox_state_for(self, generator), rate, view_of(self));
}

void geometric(at::TensorIteratorBase& iterator, double probability, OptionalGenerator generator) {
  const Tensor& self = iterator.output();
  ops::geometric(gpu_of(self), philox_state_for(self, generator), probability, view_of(self));
}

void integers(at::TensorIteratorBase& iterator, uint64_t range, int64_t low,
              OptionalGenerator generator) {
  const Tensor& self = iterator.output();
  ops::random_integers(gpu_of(self), philox_state_for(self, generator), low, range, view_of(self));
}

// random_() without bounds draws from 0 up to where the dtype stops holding every integer.
void integers_in_default_range(at::TensorIteratorBase& iterator, OptionalGenerator generator) {
  AT_DISPATCH_ALL_TYPES_AND3(at::kHalf, at::kBFloat16, at::kBool, iterator.dtype(), "random", [&] {
    using Limits = std::numeric_limits<scalar_t>;
    integers(iterator, (uint64_t{1} << Limits::digits) + (Limits::is_integer ? 0 : 1), 0,
             generator);
  });
}

void integers_in_full_range(at::TensorIteratorBase& iterator, OptionalGenerator generator) {
  const at::ScalarType type = iterator.dtype();
  TORCH_CHECK(
      type == at::kLong || type == at::kDouble || type == at::kFloat || type == at::kBFloat16,
      "random_ over all 64 bits handles only int64, double, float and bfloat16");
  integers(iterator, 0, 0, generator);
}

void bernoulli(const at::TensorBase& base, double probability, OptionalGenerator generator) {
  const Tensor self(base);
  ops::bernoulli(gpu_of(self), philox_state_for(self, generator), probability, view_of(self));
}

void bernoulli_each(const at::TensorBase& base, const at::TensorBase& probabilities,
                    OptionalGenerator generator) {
  const Tensor self(base);
  const Tensor each = Tensor(probabilities).to(self.device()).expand(self.sizes());
  require_floating("bernoulli", each);
  ops::bernoulli(gpu_of(self), philox_state_for(self, generator), view_of(each), view_of(self));
}

Tensor poisson(const Tensor& rates, OptionalGenerator generator) {
  require_floating("poisson", rates);
  Tensor out = empty(rates.sizes(), rates.options());
  ops::poisson(gpu_of(out), philox_state_for(out, generator), view_of(rates), view_of(out));
  return out;
}

Tensor binomial(const Tensor& trials, const Tensor& probabilities, OptionalGenerator generator) {
  TORCH_CHECK_VALUE(
      trials.is_floating_point(),
      "binomial only supports floating-point dtypes for count, got: ", trials.scalar_type());
  TORCH_CHECK_VALUE(
      probabilities.is_floating_point(),
      "binomial only supports floating-point dtypes for prob, got: ", probabilities.scalar_type());
  TORCH_CHECK(probabilities.dtype() == trials.dtype(), "Found dtype ", probabilities.scalar_type(),
              " but expected ", trials.scalar_type());
  Tensor out =
      empty(at::infer_size_dimvector(trials.sizes(), probabilities.sizes()), trials.options());
  ops::binomial(gpu_of(trials), philox_state_for(out, generator), view_of(trials),
                view_of(probabilities), view_of(out));
  return out;
}

Tensor standard_gamma(const Tensor& shapes, OptionalGenerator generator) {
  require_floating("gamma", shapes);
  Tensor out = empty(shapes.sizes(), shapes.options());
  ops::gamma(gpu_of(out), philox_state_for(out, generator), view_of(shapes), view_of(out));
  return out;
}

// Normalised as logarithms, because for small concentrations every gamma sample may underflow.
Tensor dirichlet(const Tensor& concentrations, OptionalGenerator generator) {
  require_floating("dirichlet", concentrations);
  const at::ScalarType wide = c10::promoteTypes(concentrations.scalar_type(), at::kFloat);
  const Tensor logs = empty(concentrations.sizes(), concentrations.options().dtype(wide));
  ops::log_of_gamma(gpu_of(logs), philox_state_for(logs, generator), view_of(concentrations),
                    view_of(logs));
  Tensor out = logs.softmax(-1).to(concentrations.scalar_type());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, out.scalar_type(), "dirichlet", [&] {
    using Limits = std::numeric_limits<scalar_t>;
    out.clamp_(static_cast<double>(Limits::min()), 1 - static_cast<double>(Limits::epsilon()) / 2);
  });
  return out;
}

Tensor& randperm_out(int64_t count, OptionalGenerator generator, Tensor& out) {
  TORCH_CHECK(count >= 0, "n must be non-negative, got ", count);
  at::native::check_supported_max_int_with_precision(count, out);
  prepare_out(out, {count}, {}, out.options());
  ops::randperm(gpu_of(out), philox_state_for(out, generator), view_of(out));
  return out;
}

Tensor& multinomial_out(const Tensor& weights, int64_t count, bool replacement,
                        OptionalGenerator generator, Tensor& out) {
  TORCH_CHECK(weights.dim() == 1 || weights.dim() == 2, "prob_dist must be 1 or 2 dim");
  TORCH_CHECK(
      weights.is_floating_point(),
      "multinomial only supports floating-point dtypes for input, got: ", weights.scalar_type());
  TORCH_CHECK(out.scalar_type() == at::kLong,
              "multinomial expects Long tensor out, got: ", out.scalar_type());
  TORCH_CHECK(count > 0, "cannot sample n_sample <= 0 samples");
  TORCH_CHECK(replacement || count <= weights.size(-1),
              "cannot sample n_sample > prob_dist.size(-1) samples without replacement");
  TORCH_CHECK(weights.size(-1) <= 1 << 24, "number of categories cannot exceed 2^24");
  TORCH_CHECK(weights.size(-1) > 0, "cannot sample from no categories");
  at::DimVector sizes(weights.sizes());
  sizes.back() = count;
  prepare_out(out, sizes, {}, out.options());
  const auto rows_of = [](const Tensor& tensor) {
    return tensor.dim() == 1 ? view_of(tensor).unsqueezed(0) : view_of(tensor);
  };
  ops::multinomial(gpu_of(weights), philox_state_for(weights, generator), rows_of(weights),
                   replacement, rows_of(out));
  return out;
}

Tensor multinomial(const Tensor& weights, int64_t count, bool replacement,
                   OptionalGenerator generator) {
  Tensor out = empty({0}, weights.options().dtype(at::kLong));
  return multinomial_out(weights, count, replacement, std::move(generator), out);
}
// NOLINTEND(performance-unnecessary-value-param)

std::tuple<Tensor, Tensor> dropout(const Tensor& input, double probability,
                                   std::optional<bool> train) {
  Tensor keep_mask = at::empty_like(input, at::kBool);
  if (!train.value_or(true)) return {input.clone(), keep_mask.fill_(true)};
  TORCH_CHECK(probability >= 0 && probability <= 1,
              "dropout probability has to be between 0 and 1, but got ", probability);
  require_floating("native_dropout", input);
  // The CPU's kernel takes no generator, so the fallback would draw from the wrong one.
  if (device_lacks_dtype(input)) {
    return {input.mul(keep_mask.bernoulli_(1 - probability)).mul_(ops::dropout_scale(probability)),
            keep_mask};
  }
  Tensor out = at::empty_like(input);
  ops::dropout(gpu_of(input), philox_state_for(input, std::nullopt), probability, view_of(input),
               view_of(keep_mask), view_of(out));
  return {std::move(out), std::move(keep_mask)};
}

// Picks one of a function's overloads, by its parameters before the generator.
template <class Result, class... Parameters>
using Overload = Result (*)(Parameters..., OptionalGenerator);

template <class... Parameters>
using InPlace = Overload<Tensor&, Tensor&, Parameters...>;

template <class Mean, class Stddev>
void add_normal(torch::Library& library, const char* name, const char* out_name) {
  add_kernel(library, name, Overload<Tensor, Mean, Stddev>(at::native::normal));
  add_kernel(library, out_name,
             [](Mean mean, Stddev stddev, OptionalGenerator generator, Tensor& out) -> Tensor& {
               return at::native::normal_out(mean, stddev, std::move(generator), out);
             });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  namespace native = at::native;
  native::uniform_stub.set_privateuse1_dispatch_ptr(uniform);
  native::normal_stub.set_privateuse1_dispatch_ptr(normal);
  native::log_normal_stub.set_privateuse1_dispatch_ptr(log_normal);
  native::cauchy_stub.set_privateuse1_dispatch_ptr(cauchy);
  native::exponential_stub.set_privateuse1_dispatch_ptr(exponential);
  native::geometric_stub.set_privateuse1_dispatch_ptr(geometric);
  native::random_stub.set_privateuse1_dispatch_ptr(integers_in_default_range);
  native::random_from_to_stub.set_privateuse1_dispatch_ptr(integers);
  native::random_full_64_bits_range_stub.set_privateuse1_dispatch_ptr(integers_in_full_range);
  native::bernoulli_scalar_stub.set_privateuse1_dispatch_ptr(bernoulli);
  native::bernoulli_tensor_stub.set_privateuse1_dispatch_ptr(bernoulli_each);

  add_kernel(library, "uniform_", native::uniform_);
  add_kernel(library, "normal_", native::normal_);
  add_normal<const Tensor&, double>(library, "normal.Tensor_float", "normal.Tensor_float_out");
  add_normal<double, const Tensor&>(library, "normal.float_Tensor", "normal.float_Tensor_out");
  add_normal<const Tensor&, const Tensor&>(library, "normal.Tensor_Tensor",
                                           "normal.Tensor_Tensor_out");
  add_kernel(library, "log_normal_", native::log_normal_);
  add_kernel(library, "cauchy_", native::cauchy_);
  add_kernel(library, "exponential_", native::exponential_);
  add_kernel(library, "geometric_", native::geometric_);
  add_kernel(library, "poisson", poisson);
  add_kernel(library, "binomial", binomial);
  add_kernel(library, "_standard_gamma", standard_gamma);
  add_kernel(library, "_sample_dirichlet", dirichlet);
  add_kernel(library, "randperm.generator_out", randperm_out);
  add_kernel(library, "multinomial", multinomial);
  add_kernel(library, "multinomial.out", multinomial_out);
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
