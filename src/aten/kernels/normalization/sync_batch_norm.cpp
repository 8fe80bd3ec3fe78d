// The steps of SyncBatchNorm, between which ranks exchange statistics. The CPU has none of them.
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/var_mean.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"

namespace pumice::aten {
namespace {

using TwoTensors = std::tuple<Tensor, Tensor>;

Tensor to_opmath(const Tensor& tensor) { return tensor.to(at::toOpMathType(tensor.scalar_type())); }

at::DimVector all_but_channels(const Tensor& input) {
  at::DimVector dims{0};
  for (int64_t dim = 2; dim < input.dim(); ++dim) dims.push_back(dim);
  return dims;
}

// Shapes a value for each channel to broadcast with `input`.
Tensor per_channel(const Tensor& values, const Tensor& input) {
  at::DimVector sizes(input.dim(), 1);
  sizes[1] = input.size(1);
  return values.reshape(sizes);
}

Tensor scale_of(const Tensor& invstd, const OptionalTensor& weight) {
  return is_given(weight) ? invstd * *weight : invstd;
}

TwoTensors statistics(const Tensor& input, double eps) {
  const auto [variance, mean] = at::var_mean(to_opmath(input), all_but_channels(input), false);
  return {mean, (variance + eps).rsqrt()};
}

// Merges the statistics of all ranks. `means` and `invstds` have a row for each rank.
TwoTensors merge_statistics(const Tensor& /*input*/, const Tensor& means, const Tensor& invstds,
                            const OptionalTensor& running_mean, const OptionalTensor& running_var,
                            double momentum, double eps, const Tensor& counts) {
  const Tensor samples = counts.to(means.scalar_type());
  const Tensor total = samples.sum();
  const Tensor fractions = (samples / total).unsqueeze(1);
  const Tensor mean = (fractions * means).sum(0);
  const Tensor variance = (fractions * (invstds.pow(-2) - eps + (means - mean).square())).sum(0);
  const auto update_moving_average = [&](const OptionalTensor& running, const Tensor& target) {
    if (is_given(running)) running->copy_(to_opmath(*running).lerp(target, momentum));
  };
  update_moving_average(running_mean, mean);
  update_moving_average(running_var, variance * total / (total - 1));
  return {mean, (variance + eps).rsqrt()};
}

Tensor normalise(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                 const Tensor& mean, const Tensor& invstd, double /*eps*/) {
  const Tensor out =
      (input - per_channel(mean, input)).mul_(per_channel(scale_of(invstd, weight), input));
  if (is_given(bias)) out.add_(per_channel(*bias, input));
  return out.to(input.scalar_type());
}

// The two sums that the input's gradient needs, and the gradients of the weight and the bias.
std::tuple<Tensor, Tensor, Tensor, Tensor> gradient_sums(
    const Tensor& gradient, const Tensor& input, const Tensor& mean, const Tensor& invstd,
    const OptionalTensor& weight, bool /*for_input*/, bool for_weight, bool for_bias) {
  const at::DimVector dims = all_but_channels(input);
  const Tensor sum = gradient.sum(dims, false, mean.scalar_type());
  const Tensor moment = (input - per_channel(mean, input)).mul_(gradient).sum(dims);
  const at::ScalarType type = is_given(weight) ? weight->scalar_type() : mean.scalar_type();
  return {sum, moment, for_weight ? (moment * invstd).to(type) : Tensor(),
          for_bias ? sum.to(type, false, /*copy=*/true) : Tensor()};
}

Tensor input_gradient(const Tensor& gradient, const Tensor& input, const Tensor& mean,
                      const Tensor& invstd, const OptionalTensor& weight, const Tensor& sum,
                      const Tensor& moment, const Tensor& counts) {
  const Tensor total = counts.sum();
  const Tensor slope = per_channel(invstd.square() * moment / total, input);
  return (gradient - per_channel(sum / total, input))
      .addcmul_(input - per_channel(mean, input), slope, -1)
      .mul_(per_channel(scale_of(invstd, weight), input))
      .to(input.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "batch_norm_stats", statistics);
  add_kernel(library, "batch_norm_gather_stats_with_counts", merge_statistics);
  add_kernel(library, "batch_norm_elemt", normalise);
  add_kernel(library, "batch_norm_backward_reduce", gradient_sums);
  add_kernel(library, "batch_norm_backward_elemt", input_gradient);
}

}  // namespace pumice::aten
