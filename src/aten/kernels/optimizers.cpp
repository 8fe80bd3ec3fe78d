// The fused optimizers, and GradScaler's two operators.
#include "ops/optimizers/optimizers.h"

#include <ATen/ops/_foreach_zero.h>

#include <algorithm>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "aten/core/tensor_lists.h"

namespace pumice::aten {
namespace {

using at::TensorList;

gpu::Array element_of(const Tensor& tensor, const char* name, at::ScalarType dtype) {
  TORCH_CHECK(tensor.numel() == 1, name, " must be a 1-element tensor.");
  TORCH_CHECK(tensor.scalar_type() == dtype, name, " must be a ", dtype, " tensor.");
  return array_of(tensor);
}

// Returns a one-element tensor on the device of `parameter`, copying it there if it is on the CPU.
std::optional<Tensor> on_device_of(const Tensor& parameter, const OptionalTensor& number,
                                   const char* name) {
  if (!number || !number->defined()) return std::nullopt;
  TORCH_CHECK(number->numel() == 1, name, " must be a 1-element tensor.");
  return number->is_cpu() ? number->to(parameter.device()) : *number;
}

std::optional<gpu::Array> array_if_any(const OptionalTensor& tensor) {
  return tensor ? std::optional(array_of(*tensor)) : std::nullopt;
}

ops::List list_like(TensorList parameters, TensorList others, const char* name) {
  const c10::Device device = parameters[0].device();
  const auto are_alike = [&](const Tensor& parameter, const Tensor& other) {
    return is_dense_float(other, device) && are_laid_out_alike(parameter, other);
  };
  TORCH_CHECK(std::ranges::equal(parameters, others, are_alike), "A fused optimizer needs its ",
              name, " to be dense floating-point tensors with the parameters' shapes and strides");
  return list_of(others);
}

// Checks a Step's arguments, and keeps alive the device copies that the Step points into.
class CheckedStep {
 public:
  template <class LearningRate>
  CheckedStep(TensorList self, TensorList gradients, const LearningRate& lr, double weight_decay,
              bool maximize, const OptionalTensor& scale, const OptionalTensor& found_inf)
      : scale_(on_device_of(self[0], scale, "grad_scale")),
        found_inf_(on_device_of(self[0], found_inf, "found_inf")),
        step_{.parameters = list_like(self, self, "parameters"),
              .gradients = list_like(self, gradients, "gradients"),
              .weight_decay = weight_decay,
              .maximizes = maximize,
              .gradient_scale = array_if_any(scale_),
              .found_infinity = array_if_any(found_inf_)} {
    set_lr(lr);
  }

  const ops::Step& step() const { return step_; }

 private:
  void set_lr(double lr) { step_.lr = lr; }
  void set_lr(const Tensor& lr) {
    TORCH_CHECK(lr.numel() == 1, "lr must be a 1-element tensor.");
    if (lr.is_cpu()) return set_lr(lr.item<double>());
    step_.lr_on_device = array_of(lr);
  }

  std::optional<Tensor> scale_;
  std::optional<Tensor> found_inf_;
  ops::Step step_;
};

template <class LearningRate, bool kDecouplesDecay>
void fused_adam_(TensorList self, TensorList gradients, TensorList exp_avgs, TensorList exp_avg_sqs,
                 TensorList max_exp_avg_sqs, TensorList step_counts, LearningRate lr, double beta1,
                 double beta2, double weight_decay, double epsilon, bool amsgrad, bool maximize,
                 const OptionalTensor& scale, const OptionalTensor& found_inf) {
  if (self.empty()) return;
  TORCH_CHECK(step_counts.size() == self.size() &&
                  std::ranges::all_of(step_counts, [](auto& each) { return each.numel() == 1; }),
              "state_steps must have a 1-element tensor for each parameter");
  const CheckedStep checked(self, gradients, lr, weight_decay, maximize, scale, found_inf);
  ops::adam(gpu_of(self[0]), checked.step(),
            {.exp_avgs = list_like(self, exp_avgs, "exp_avgs"),
             .exp_avg_sqs = list_like(self, exp_avg_sqs, "exp_avg_sqs"),
             .max_exp_avg_sqs =
                 amsgrad ? list_like(self, max_exp_avg_sqs, "max_exp_avg_sqs") : ops::List(),
             .step_counts = list_of(step_counts),
             .beta1 = beta1,
             .beta2 = beta2,
             .epsilon = epsilon,
             .decouples_decay = kDecouplesDecay});
}

template <class LearningRate>
void fused_sgd_(TensorList self, TensorList gradients, TensorList momentum_buffers,
                double weight_decay, double momentum, LearningRate lr, double dampening,
                bool nesterov, bool maximize, bool is_first_step, const OptionalTensor& scale,
                const OptionalTensor& found_inf) {
  if (self.empty()) return;
  const CheckedStep checked(self, gradients, lr, weight_decay, maximize, scale, found_inf);
  const ops::Sgd state{
      .momentum_buffers =
          momentum != 0 ? list_like(self, momentum_buffers, "momentum buffers") : ops::List(),
      .momentum = momentum,
      .dampening = dampening,
      .is_nesterov = nesterov,
      .is_first_step = is_first_step};
  // torch.optim leaves the momentum buffers uninitialised, and reads them at the second step even
  // if the first was skipped.
  if (is_first_step && momentum != 0 && checked.step().found_infinity) {
    at::_foreach_zero_(momentum_buffers);
  }
  ops::sgd(gpu_of(self[0]), checked.step(), state);
}

void unscale_(TensorList self, Tensor& found_inf, const Tensor& inv_scale) {
  const gpu::Array found = element_of(found_inf, "found_inf", at::kFloat);
  const gpu::Array inverse_scale = element_of(inv_scale, "inv_scale", at::kFloat);
  std::vector<Tensor> dense;
  dense.reserve(self.size());
  for (const Tensor& gradient : self) {
    dense.push_back(gradient.is_non_overlapping_and_dense() ? gradient : gradient.contiguous());
    TORCH_CHECK(is_dense_float(dense.back(), found_inf.device()),
                "Gradients to unscale must be floating-point tensors on ", found_inf.device());
  }
  ops::unscale(gpu_of(found_inf), list_of(dense), inverse_scale, found);
  for (size_t i = 0; i < self.size(); ++i) {
    if (!dense[i].is_same(self[i])) self[i].copy_(dense[i]);
  }
}

Tensor& update_scale_(Tensor& self, Tensor& growth_tracker, const Tensor& found_inf, double growth,
                      double backoff, int64_t growth_interval) {
  ops::update_scale(gpu_of(self), element_of(self, "current_scale", at::kFloat),
                    element_of(growth_tracker, "growth_tracker", at::kInt),
                    element_of(found_inf, "found_inf", at::kFloat),
                    {growth, backoff, growth_interval});
  return self;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  // A learning rate of one dimension may be on the CPU.
  constexpr Devices kMixed = Devices::kMixed;
  add_kernel(library, "_fused_adam_", fused_adam_<double, false>);
  add_kernel(library, "_fused_adam_.tensor_lr", fused_adam_<const Tensor&, false>, kMixed);
  add_kernel(library, "_fused_adamw_", fused_adam_<double, true>);
  add_kernel(library, "_fused_adamw_.tensor_lr", fused_adam_<const Tensor&, true>, kMixed);
  add_kernel(library, "_fused_sgd_", fused_sgd_<double>);
  add_kernel(library, "_fused_sgd_.tensor_lr", fused_sgd_<const Tensor&>, kMixed);
  add_kernel(library, "_amp_foreach_non_finite_check_and_unscale_", unscale_);
  add_kernel(library, "_amp_update_scale_", update_scale_);
}

}  // namespace pumice::aten
