// Batch normalisation.
#include "ops/norm/batch_norm.h"

#include <ATen/ops/_native_batch_norm_legit.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

using OptionalTensor = std::optional<Tensor>;
using Results = std::tuple<Tensor, Tensor, Tensor>;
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
      : input_(input), training_(training), momentum_(momentum) {
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(),
                                "\"batch_norm_vulkan\" not implemented for '", input.scalar_type(),
                                "'");
    TORCH_CHECK_VALUE(running_mean.defined() == running_var.defined(),
                      "running_mean and running_var must either both be None or neither be None");
    TORCH_CHECK(training || running_mean.defined(),
                "running_mean must be defined in evaluation mode");
    channels_ = input.size(1);
    TORCH_CHECK(
        !training || input.numel() > 0,
        "input tensor must have at least one element, but got input_sizes = ", input.sizes());
    norm_.epsilon = eps;
    if (or_undefined(weight).defined()) norm_.weight = parameter("weight", *weight);
    if (or_undefined(bias).defined()) norm_.bias = parameter("bias", *bias);
    if (running_mean.defined()) {
      running_ = {parameter("running_mean", running_mean), parameter("running_var", running_var)};
    }
  }

  Results run() const {
    Results results(empty(input_.sizes(), output_options()), empty(saved_size(), saved_options()),
                    empty(saved_size(), saved_options()));
    std::apply([this](const auto&... each) { fill(each...); }, results);
    return results;
  }

  OutResults run(Tensor& out, Tensor& save_mean, Tensor& save_invstd) const {
    prepare_out(out, input_.sizes(), {}, output_options());
    prepare_out(save_mean, saved_size(), {}, saved_options());
    prepare_out(save_invstd, saved_size(), {}, saved_options());
    fill(out, save_mean, save_invstd);
    return {out, save_mean, save_invstd};
  }

 private:
  // Checks a tensor with an element for each channel. All have one dtype: the input's, or float32
  // beside a 16-bit input.
  ops::View parameter(const char* name, const Tensor& tensor) {
    TORCH_CHECK(tensor.numel() == channels_, name, " should contain ", channels_, " elements not ",
                tensor.numel());
    if (!parameter_type_) {
      const bool is_mixed = tensor.scalar_type() == at::kFloat && input_.element_size() == 2;
      parameter_type_ = is_mixed ? at::kFloat : input_.scalar_type();
    }
    TORCH_CHECK(tensor.scalar_type() == *parameter_type_, "expected scalar type ", *parameter_type_,
                " but found ", tensor.scalar_type(), " for ", name);
    return view_of(tensor.dim() == 1 ? tensor : tensor.view(channels_));
  }

  at::TensorOptions output_options() const {
    return input_.options().memory_format(input_.is_contiguous() ? at::MemoryFormat::Contiguous
                                                                 : input_.suggest_memory_format());
  }

  // As on the CPU, inference saves nothing: its backward pass reads the running statistics.
  int64_t saved_size() const { return training_ ? channels_ : 0; }

  at::TensorOptions saved_options() const {
    return input_.options().dtype(parameter_type_.value_or(input_.scalar_type()));
  }

  void fill(const Tensor& out, const Tensor& save_mean, const Tensor& save_invstd) const {
    if (!training_) {
      return ops::batch_norm(gpu_of(out), norm_, view_of(input_), running_.value(), view_of(out));
    }
    ops::batch_norm_training(gpu_of(out), norm_, view_of(input_),
                             {view_of(save_mean), view_of(save_invstd), running_, momentum_},
                             view_of(out));
  }

  const Tensor& input_;
  bool training_;
  double momentum_;
  int64_t channels_ = 0;
  std::optional<at::ScalarType> parameter_type_;
  ops::BatchNorm norm_;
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

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "native_batch_norm", &with_optional_stats<>);
  add_kernel(library, "native_batch_norm.out", &with_optional_stats<Tensor&, Tensor&, Tensor&>);
  add_kernel(library, "_native_batch_norm_legit", &with_stats<>);
  add_kernel(library, "_native_batch_norm_legit.out", &with_stats<Tensor&, Tensor&, Tensor&>);
  add_kernel(library, "_native_batch_norm_legit.no_stats", &without_stats<>);
  add_kernel(library, "_native_batch_norm_legit.no_stats_out",
             &without_stats<Tensor&, Tensor&, Tensor&>);
}

}  // namespace pumice::aten
