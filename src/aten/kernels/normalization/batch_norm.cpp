// Adapters for batch normalisation and its gradient.
#include "ops/normalization/batch_norm/batch_norm.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/_native_batch_norm_legit.h>
#include <ATen/ops/var_mean.h>

#include "aten/kernels/normalization/norm_parameters.h"

namespace pumice::aten {
namespace {

using OutResults = std::tuple<Tensor&, Tensor&, Tensor&>;

const Tensor& or_undefined(const OptionalTensor& tensor) {
  static const Tensor undefined;
  return tensor ? *tensor : undefined;
}

// The arguments that every overload has. Absent tensors are undefined.
class Call {
 public:
  Call(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
       const Tensor& running_mean, const Tensor& running_var, bool training, double momentum,
       double eps)
      : input_(input),
        parameters_("batch_norm", input, input.size(1)),
        training_(training),
        momentum_(momentum) {
    TORCH_CHECK_VALUE(running_mean.defined() == running_var.defined(),
                      "running_mean and running_var must either both be None or neither be None");
    TORCH_CHECK(training || running_mean.defined(),
                "running_mean must be defined in evaluation mode");
    TORCH_CHECK(
        !training || input.numel() > 0,
        "input tensor must have at least one element, but got input_sizes = ", input.sizes());
    norm_ = {parameters_.add("weight", weight), parameters_.add("bias", bias), eps};
    if (running_mean.defined()) {
      running_ = {running("running_mean", running_mean), running("running_var", running_var)};
    }
  }

  ThreeTensors run() const {
    ThreeTensors results(empty(input_.sizes(), output_options()),
                         empty(saved_size(), parameters_.saved_options()),
                         empty(saved_size(), parameters_.saved_options()));
    std::apply([this](const auto&... each) { fill(each...); }, results);
    return results;
  }

  OutResults run(Tensor& out, Tensor& save_mean, Tensor& save_invstd) const {
    prepare_out(out, input_.sizes(), {}, output_options());
    prepare_out(save_mean, saved_size(), {}, parameters_.saved_options());
    prepare_out(save_invstd, saved_size(), {}, parameters_.saved_options());
    fill(out, save_mean, save_invstd);
    return {out, save_mean, save_invstd};
  }

 private:
  // Running statistics are updated in place, so they must be viewed and not copied.
  ops::View running(const char* name, const Tensor& tensor) {
    return *parameters_.add(name, tensor.dim() == 1 ? tensor : tensor.view(-1));
  }

  at::TensorOptions output_options() const {
    return input_.options().memory_format(format_of(input_));
  }

  // As on the CPU, inference saves nothing: its backward pass reads the running statistics.
  int64_t saved_size() const { return training_ ? input_.size(1) : 0; }

  void fill(const Tensor& out, const Tensor& save_mean, const Tensor& save_invstd) const {
    if (!training_) {
      return ops::batch_norm(gpu_of(out), norm_, view_of(input_), running_.value(), view_of(out));
    }
    ops::batch_norm_training(gpu_of(out), norm_, view_of(input_),
                             {view_of(save_mean), view_of(save_invstd), running_, momentum_},
                             view_of(out));
  }

  const Tensor& input_;
  NormParameters parameters_;
  bool training_;
  double momentum_;
  ops::Norm norm_;
  std::optional<ops::ChannelStatistics> running_;
};

// `Out` is nothing, or the three out= arguments.
template <class... Out>
auto with_stats(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                Tensor& running_mean, Tensor& running_var, bool training, double momentum,
                double eps, Out... out) {
  return Call(input, weight, bias, running_mean, running_var, training, momentum, eps).run(out...);
}

template <class... Out>
auto without_stats(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                   bool training, double momentum, double eps, Out... out) {
  return Call(input, weight, bias, {}, {}, training, momentum, eps).run(out...);
}

template <class... Out>
auto with_optional_stats(const Tensor& input, const OptionalTensor& weight,
                         const OptionalTensor& bias, const OptionalTensor& running_mean,
                         const OptionalTensor& running_var, bool training, double momentum,
                         double eps, Out... out) {
  const Tensor& mean = or_undefined(running_mean);
  const Tensor& variance = or_undefined(running_var);
  try {
    return Call(input, weight, bias, mean, variance, training, momentum, eps).run(out...);
  } catch (const Unsupported&) {
    if (!training || !mean.defined()) throw;
  }
  // This schema hides that the statistics change, so its CPU fallback would lose the update.
  Tensor updated_mean = mean;
  Tensor updated_variance = variance;
  if constexpr (sizeof...(Out) == 0) {
    return at::_native_batch_norm_legit(input, weight, bias, updated_mean, updated_variance,
                                        training, momentum, eps);
  } else {
    return at::_native_batch_norm_legit_outf(input, weight, bias, updated_mean, updated_variance,
                                             training, momentum, eps, out...);
  }
}

// The fourth result is cuDNN's workspace.
auto with_update(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                 Tensor& running_mean, Tensor& running_var, double momentum, double eps) {
  return std::tuple_cat(
      with_stats(input, weight, bias, running_mean, running_var, /*training=*/true, momentum, eps),
      std::tuple(empty({0}, input.options().dtype(at::kByte))));
}

auto with_update_out(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                     Tensor& running_mean, Tensor& running_var, double momentum, double eps,
                     Tensor& out, Tensor& save_mean, Tensor& save_invstd, Tensor& reserve) {
  Call(input, weight, bias, running_mean, running_var, /*training=*/true, momentum, eps)
      .run(out, save_mean, save_invstd);
  return std::tie(out, save_mean, save_invstd, reserve);
}

// This is composed of other operators, so that the running statistics change even where one of them
// falls back to the CPU.
std::tuple<Tensor, Tensor> update_stats(const Tensor& input, const OptionalTensor& running_mean,
                                        const OptionalTensor& running_var, double momentum) {
  NormParameters parameters("batch_norm_update_stats", input, input.size(1));
  TORCH_CHECK(input.numel() > 0,
              "input tensor must have at least one element, but got input_sizes = ", input.sizes());
  const bool has_mean = parameters.add("running_mean", running_mean).has_value();
  const bool has_variance = parameters.add("running_var", running_var).has_value();
  const Tensor channels = input.transpose(0, 1).reshape({input.size(1), -1});
  const auto [variance, mean] =
      at::var_mean(channels.to(at::toOpMathType(input.scalar_type())), 1, /*unbiased=*/false);
  const auto update_moving_average = [&](const Tensor& running, const Tensor& target) {
    running.copy_(target.mul(momentum).add_(running.flatten(), 1 - momentum).view_as(running));
  };
  const auto samples = static_cast<double>(channels.size(1));
  if (has_mean) update_moving_average(*running_mean, mean);
  if (has_variance) update_moving_average(*running_var, variance.mul(samples / (samples - 1)));
  return {mean.to(parameters.options()), variance.to(parameters.options())};
}

ThreeTensors backward(const Tensor& gradient, const Tensor& input, const OptionalTensor& weight,
                      const OptionalTensor& running_mean, const OptionalTensor& running_var,
                      const OptionalTensor& save_mean, const OptionalTensor& save_invstd,
                      bool training, double eps, std::array<bool, 3> wanted) {
  check_gradient(gradient, input);
  NormParameters parameters("batch_norm_backward", input, input.size(1));
  const ops::Norm norm{parameters.add("weight", weight), {}, eps};
  const auto saved = [&](const char* name, const OptionalTensor& tensor) {
    return is_given(tensor) ? std::optional(parameters.flat(name, *tensor, input.size(1)))
                            : std::nullopt;
  };
  const auto mean =
      training ? saved("save_mean", save_mean) : parameters.add("running_mean", running_mean);
  const auto invstd_or_variance =
      training ? saved("save_invstd", save_invstd) : parameters.add("running_var", running_var);
  TORCH_CHECK(mean && invstd_or_variance,
              training ? "save_mean and save_invstd must be defined in training mode"
                       : "running_mean and running_var must be defined in evaluation mode");

  ThreeTensors results =
      empty_gradients(wanted, input, format_of(input), input.size(1), parameters);
  const Tensor aligned = in_format_of(input, gradient);
  if (training) {
    ops::batch_norm_training_backward(gpu_of(input), norm, view_of(input), view_of(aligned), *mean,
                                      *invstd_or_variance, views_of(results));
  } else {
    ops::batch_norm_backward(gpu_of(input), norm, view_of(input), view_of(aligned),
                             {*mean, *invstd_or_variance}, views_of(results));
  }
  return results;
}

ThreeTensors backward_with_reserve(const Tensor& gradient, const Tensor& input,
                                   const Tensor& weight, const OptionalTensor& running_mean,
                                   const OptionalTensor& running_var,
                                   const OptionalTensor& save_mean,
                                   const OptionalTensor& save_invstd, bool training, double eps,
                                   std::array<bool, 3> wanted, const Tensor& /*reserve*/) {
  return backward(gradient, input, weight, running_mean, running_var, save_mean, save_invstd,
                  training, eps, wanted);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "native_batch_norm", &with_optional_stats<>);
  add_kernel(library, "native_batch_norm.out", &with_optional_stats<Tensor&, Tensor&, Tensor&>);
  add_kernel(library, "_native_batch_norm_legit", &with_stats<>);
  add_kernel(library, "_native_batch_norm_legit.out", &with_stats<Tensor&, Tensor&, Tensor&>);
  add_kernel(library, "_native_batch_norm_legit.no_stats", &without_stats<>);
  add_kernel(library, "_native_batch_norm_legit.no_stats_out",
             &without_stats<Tensor&, Tensor&, Tensor&>);
  add_kernel(library, "_batch_norm_with_update", with_update);
  add_kernel(library, "_batch_norm_with_update.out", with_update_out);
  add_kernel(library, "batch_norm_update_stats", update_stats);
  add_kernel(library, "native_batch_norm_backward", backward);
  add_kernel(library, "batch_norm_backward", backward_with_reserve);
}

}  // namespace pumice::aten
