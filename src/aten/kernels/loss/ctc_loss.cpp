// The CTC loss. ATen's own functions turn lengths that come as tensors into lists.
#include <ATen/ops/_ctc_loss_backward_native.h>
#include <ATen/ops/_ctc_loss_native.h>

#include <vector>

#include "aten/core/kernel.h"
#include "ops/loss/ctc_loss/ctc.h"

namespace pumice::aten {
namespace {

void check_operands(const Tensor& log_probabilities, const Tensor& targets, int64_t blank) {
  const at::ScalarType type = log_probabilities.scalar_type();
  TORCH_CHECK_NOT_IMPLEMENTED(type == at::kFloat || type == at::kDouble,
                              "\"ctc_loss\" not implemented for '", type, "'");
  TORCH_CHECK(log_probabilities.numel() > 0, "log_probs tensor must not be empty");
  TORCH_CHECK(log_probabilities.dim() == 3, "Expected 3-dimensional tensor, but got ",
              log_probabilities.dim(), "-dimensional tensor for argument #1 'log_probs'");
  TORCH_CHECK(targets.dim() == 1 || targets.dim() == 2, "Expected 1 to 2 dimensions, but got ",
              targets.dim(), "-dimensional tensor for argument #2 'targets'");
  TORCH_CHECK(targets.scalar_type() == at::kLong || targets.scalar_type() == at::kInt,
              "Expected targets of type Long or Int, but got ", targets.scalar_type());
  TORCH_CHECK(blank >= 0 && blank < log_probabilities.size(2), "blank must be in label range");
}

// Targets are either padded rows, one for each sample, or concatenated in one dimension.
std::vector<ops::CtcSample> list_samples(const Tensor& log_probabilities, const Tensor& targets,
                                         IntArrayRef input_lengths, IntArrayRef target_lengths) {
  const int64_t count = log_probabilities.size(1);
  TORCH_CHECK(std::ssize(input_lengths) == count, "input_lengths must be of size batch_size");
  TORCH_CHECK(std::ssize(target_lengths) == count, "target_lengths must be of size batch_size");
  std::vector<ops::CtcSample> samples;
  samples.reserve(count);
  int64_t position = 0;
  for (int64_t i = 0; i < count; ++i) {
    TORCH_CHECK(target_lengths[i] >= 0,
                "Expected target_lengths to have value at least 0, but got value ",
                target_lengths[i]);
    TORCH_CHECK(target_lengths[i] <= targets.size(-1), "Expected tensor to have size at least ",
                target_lengths[i], " at dimension ", targets.dim() - 1, ", but got size ",
                targets.size(-1), " for argument #2 'targets'");
    TORCH_CHECK(input_lengths[i] >= 0,
                "Expected input_lengths to have value at least 0, but got value ",
                input_lengths[i]);
    TORCH_CHECK(input_lengths[i] <= log_probabilities.size(0),
                "Expected input_lengths to have value at most ", log_probabilities.size(0),
                ", but got value ", input_lengths[i]);
    samples.push_back({input_lengths[i], target_lengths[i], position * targets.stride(0)});
    position += targets.dim() == 1 ? target_lengths[i] : 1;
  }
  TORCH_CHECK(targets.size(0) == position, "Expected tensor to have size ", position,
              " at dimension 0, but got size ", targets.size(0), " for argument #2 'targets'");
  return samples;
}

at::DimVector log_alpha_sizes(const Tensor& log_probabilities, IntArrayRef target_lengths) {
  return {log_probabilities.size(1), log_probabilities.size(0),
          2 * std::ranges::max(target_lengths) + 1};
}

std::tuple<Tensor, Tensor> ctc_loss(const Tensor& log_probabilities, const Tensor& targets,
                                    IntArrayRef input_lengths, IntArrayRef target_lengths,
                                    int64_t blank, bool /*zeroes_infinity*/) {
  check_operands(log_probabilities, targets, blank);
  const auto samples = list_samples(log_probabilities, targets, input_lengths, target_lengths);
  Tensor losses = empty({log_probabilities.size(1)}, log_probabilities.options());
  Tensor log_alpha =
      empty(log_alpha_sizes(log_probabilities, target_lengths), log_probabilities.options());
  ops::ctc_loss(gpu_of(losses), {view_of(log_probabilities), view_of(targets), samples, blank},
                view_of(losses), view_of(log_alpha));
  return {std::move(losses), std::move(log_alpha)};
}

Tensor ctc_loss_backward(const Tensor& grad, const Tensor& log_probabilities, const Tensor& targets,
                         IntArrayRef input_lengths, IntArrayRef target_lengths,
                         const Tensor& losses, const Tensor& log_alpha, int64_t blank,
                         bool zeroes_infinity) {
  check_operands(log_probabilities, targets, blank);
  const auto samples = list_samples(log_probabilities, targets, input_lengths, target_lengths);
  TORCH_CHECK(log_alpha.sizes() == log_alpha_sizes(log_probabilities, target_lengths) &&
                  losses.sizes() == log_alpha.sizes().slice(0, 1) &&
                  grad.sizes() == losses.sizes() &&
                  log_alpha.dtype() == log_probabilities.dtype() &&
                  losses.dtype() == log_alpha.dtype() && grad.dtype() == log_alpha.dtype(),
              "grad, neg_log_likelihood and log_alpha do not fit log_probs");
  Tensor out = empty(log_probabilities.sizes(), log_probabilities.options());
  ops::ctc_loss_backward(
      gpu_of(out), {view_of(log_probabilities), view_of(targets), samples, blank}, view_of(losses),
      view_of(log_alpha), view_of(grad), zeroes_infinity, view_of(out));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_ctc_loss", ctc_loss);
  add_kernel(library, "_ctc_loss_backward", ctc_loss_backward);
  add_kernel(library, "_ctc_loss.Tensor", at::native::ctc_loss_tensor, Devices::kMixed);
  add_kernel(library, "_ctc_loss_backward.Tensor", at::native::ctc_loss_backward_tensor,
             Devices::kMixed);
}

}  // namespace pumice::aten
