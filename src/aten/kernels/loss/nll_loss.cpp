// nll_loss and nll_loss2d, the second half of cross_entropy.
#include <ATen/core/Reduction.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/nll_loss_backward_meta.h>
#include <ATen/ops/nll_loss_forward_meta.h>

#include "aten/core/structured.h"
#include "ops/elementwise/elementwise.h"
#include "ops/loss/nll_loss/nll_loss.h"

namespace pumice::aten {
namespace {

using at::Reduction::Mean;
using at::Reduction::None;

void check_dtype(const Tensor& self, const Tensor& other) {
  TORCH_CHECK(other.scalar_type() == self.scalar_type(), "expected scalar type ",
              self.scalar_type(), " but found ", other.scalar_type());
}

// A single row of scores is a batch of one.
ops::View scores_of(const Tensor& self) {
  return self.dim() == 1 ? view_of(self).unsqueezed(0) : view_of(self);
}

ops::Labels labels_of(const Tensor& self, const Tensor& target, const std::optional<Tensor>& weight,
                      int64_t ignore_index) {
  TORCH_CHECK_NOT_IMPLEMENTED(self.is_floating_point(), "\"nll_loss\" not implemented for '",
                              self.scalar_type(), "'");
  TORCH_CHECK(target.scalar_type() == at::kLong || target.scalar_type() == at::kByte,
              "expected target dtype to be Long or Byte, but got ", target.scalar_type());
  ops::Labels labels{view_of(target), view_of(weight), ignore_index};
  if (target.dim() == 0) labels.classes = labels.classes.unsqueezed(0);
  TORCH_CHECK(labels.classes.sizes == scores_of(self).selected(1, 0).sizes,
              "size mismatch (got input: ", self.sizes(), ", target: ", target.sizes(), ")");
  if (labels.weights) {
    check_dtype(self, *weight);
    TORCH_CHECK(weight->dim() == 1 && weight->numel() == scores_of(self).sizes[1],
                "weight tensor should be defined either for all or no classes");
  }
  return labels;
}

void forward(const Tensor& self, const Tensor& target, const std::optional<Tensor>& weight,
             int64_t reduction, int64_t ignore_index, const Tensor& out,
             const Tensor& total_weight) {
  const ops::Labels labels = labels_of(self, target, weight, ignore_index);
  gpu::Device& device = gpu_of(self);
  if (reduction == None && self.dim() > 1) {
    ops::nll_losses(device, view_of(self), labels, view_of(out));
    return ops::fill(device, view_of(total_weight), 0);
  }
  ops::nll_loss(device, scores_of(self), labels, reduction == Mean, view_of(out),
                view_of(total_weight));
}

void backward(const Tensor& gradient, const Tensor& self, const Tensor& target,
              const std::optional<Tensor>& weight, int64_t reduction, int64_t ignore_index,
              const Tensor& total_weight, const Tensor& out) {
  const ops::Labels labels = labels_of(self, target, weight, ignore_index);
  check_dtype(self, gradient);
  check_dtype(self, total_weight);
  ops::nll_loss_backward(gpu_of(self), view_of(gradient), labels,
                         reduction == Mean ? std::optional(view_of(total_weight)) : std::nullopt,
                         scores_of(out));
}

void check_images(const Tensor& self, const Tensor& target) {
  TORCH_CHECK(target.dim() == 3,
              "only batches of spatial targets supported (3D tensors) but got targets of "
              "dimension: ",
              target.dim());
  TORCH_CHECK(self.dim() == 4,
              "only batches of spatial inputs supported (4D tensors), but got input of dimension: ",
              self.dim());
}

struct Forward2d : at::impl::MetaBase {
  void meta(const Tensor& self, const Tensor& target, at::OptionalTensorRef /*weight*/,
            int64_t reduction, int64_t /*ignore_index*/) {
    check_images(self, target);
    set_output_raw_strided(0, reduction == None ? target.sizes() : IntArrayRef(), {},
                           self.options());
    set_output_raw_strided(1, {}, {}, self.options());
  }
};

struct Backward2d : at::impl::MetaBase {
  void meta(const Tensor& gradient, const Tensor& self, const Tensor& target,
            at::OptionalTensorRef /*weight*/, int64_t reduction, int64_t /*ignore_index*/,
            const Tensor& total_weight) {
    check_images(self, target);
    TORCH_CHECK(reduction == None ? gradient.sizes() == target.sizes() : gradient.numel() == 1,
                "grad_output of shape ", gradient.sizes(), " does not fit the loss");
    TORCH_CHECK(total_weight.numel() == 1, "expected total_weight to be a single element tensor");
    set_output_raw_strided(0, self.sizes(), {},
                           self.options().memory_format(self.suggest_memory_format()));
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<at::meta::structured_nll_loss_forward, 2>(
      library, {"nll_loss_forward", "nll_loss_forward.output"}, forward);
  add_structured<at::meta::structured_nll_loss_backward>(
      library, {"nll_loss_backward", "nll_loss_backward.grad_input"}, backward);
  add_structured<Forward2d, 2>(library, {"nll_loss2d_forward", "nll_loss2d_forward.output"},
                               forward);
  add_structured<Backward2d>(library, {"nll_loss2d_backward", "nll_loss2d_backward.grad_input"},
                             backward);
}

}  // namespace pumice::aten
