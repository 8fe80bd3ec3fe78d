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

// Targets are rows, or follow each other in one dimension.
std::vector<ops::CtcSample> list_samples(const Tensor& log_probabilities, const Tensor& targets,
                                         IntArrayRef steps, IntArrayRef labels) {
  const int64_t count = log_probabilities.size(1);
  TORCH_CHECK(std::ssize(steps) == count, "input_lengths must be of size batch_size");
  TORCH_CHECK(std::ssize(labels) == count, "target_lengths must be of size batch_size");
  std::vector<ops::CtcSample> samples;
  samples.reserve(count);
  int64_t position = 0;
  for (int64_t i = 0; i < count; ++i) {
    TORCH_CHECK(labels[i] >= 0, "Expected target_lengths to have value at least 0, but got value ",
                labels[i]);
    TORCH_CHECK(labels[i] <= targets.size(-1), "Expected tensor to have size at least ", labels[i],
                " at dimension ", targets.dim() - 1, ", but got size ", targets.size(-1),
                " for argument #2 'targets'");
    TORCH_CHECK(steps[i] >= 0, "Expected input_lengths to have value at least 0, but got value ",
                steps[i]);
    TORCH_CHECK(steps[i] <= log_probabilities.size(0),
                "Expected input_lengths to have value at most ", log_probabilities.size(0),
                ", but got value ", steps[i]);
    samples.push_back({steps[i], labels[i], position * targets.stride(0)});
    position += targets.dim() == 1 ? labels[i] : 1;
  }
  TORCH_CHECK(targets.size(0) == position, "Expected tensor to have size ", position,
              " at dimension 0, but got size ", targets.size(0), " for argument #2 'targets'");
  return samples;
}

at::DimVector sizes_of_paths(const Tensor& log_probabilities, IntArrayRef labels) {
  return {log_probabilities.size(1), log_probabilities.size(0), 2 * std::ranges::max(labels) + 1};
}

std::tuple<Tensor, Tensor> ctc_loss(const Tensor& log_probabilities, const Tensor& targets,
                                    IntArrayRef steps, IntArrayRef labels, int64_t blank,
                                    bool /*zeroes_infinity*/) {
  check_operands(log_probabilities, targets, blank);
  const auto samples = list_samples(log_probabilities, targets, steps, labels);
  Tensor losses = empty({log_probabilities.size(1)}, log_probabilities.options());
  Tensor paths = empty(sizes_of_paths(log_probabilities, labels), log_probabilities.options());
  ops::ctc_loss(gpu_of(losses), {view_of(log_probabilities), view_of(targets), samples, blank},
                view_of(losses), view_of(paths));
  return {std::move(losses), std::move(paths)};
}

Tensor ctc_loss_backward(const Tensor& grad, const Tensor& log_probabilities, const Tensor& targets,
                         IntArrayRef steps, IntArrayRef labels, const Tensor& losses,
                         const Tensor& paths, int64_t blank, bool zeroes_infinity) {
  check_operands(log_probabilities, targets, blank);
  const auto samples = list_samples(log_probabilities, targets, steps, labels);
  TORCH_CHECK(paths.sizes() == sizes_of_paths(log_probabilities, labels) &&
                  losses.sizes() == paths.sizes().slice(0, 1) && grad.sizes() == losses.sizes() &&
                  paths.dtype() == log_probabilities.dtype() && losses.dtype() == paths.dtype() &&
                  grad.dtype() == paths.dtype(),
              "grad, neg_log_likelihood and log_alpha do not fit log_probs");
  Tensor out = empty(log_probabilities.sizes(), log_probabilities.options());
  ops::ctc_loss_backward(
      gpu_of(out), {view_of(log_probabilities), view_of(targets), samples, blank}, view_of(losses),
      view_of(paths), view_of(grad), zeroes_infinity, view_of(out));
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
