// multi_margin_loss and multilabel_margin_loss.
#include "ops/loss/margin_loss/margin_loss.h"

#include <ATen/core/Reduction.h>
#include <ATen/native/LossMulti.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"

namespace pumice::aten {
namespace {

ops::View with_rank(const Tensor& tensor, int rank) {
  ops::View view = view_of(tensor);
  while (view.rank() < rank) view = view.unsqueezed(0);
  return view;
}

void check_type(const Tensor& tensor, at::ScalarType type) {
  TORCH_CHECK(tensor.scalar_type() == type, "expected scalar type ", type, " but found ",
              tensor.scalar_type());
}

// The checked arguments of one call. The result has an element for each sample, unless it is
// reduced.
struct Call {
  ops::MarginLoss loss;
  IntArrayRef result_sizes;
};

Call make_call(const Tensor& scores, const Tensor& labels, int label_rank, int64_t reduction) {
  TORCH_CHECK_NOT_IMPLEMENTED(scores.is_floating_point(), "\"margin_loss\" not implemented for '",
                              scores.scalar_type(), "'");
  check_type(labels, at::kLong);
  const bool keeps_samples = reduction == at::Reduction::None && labels.dim() == label_rank;
  return {{.scores = with_rank(scores, 2),
           .labels = with_rank(labels, label_rank),
           .averages_samples = reduction == at::Reduction::Mean},
          labels.sizes().slice(0, keeps_samples ? 1 : 0)};
}

Call multi_class_call(const Tensor& scores, const Tensor& labels, const at::Scalar& power,
                      const at::Scalar& margin, const OptionalTensor& weights, int64_t reduction) {
  TORCH_CHECK(power.toInt() == 1 || power.toInt() == 2, "only p == 1 and p == 2 supported");
  int64_t samples = 0;
  int64_t classes = 0;
  at::native::multi_margin_loss_shape_check(samples, classes, scores.dim(), scores, labels,
                                            weights);
  Call call = make_call(scores, labels, 1, reduction);
  call.loss.margin = margin.toDouble();
  call.loss.is_squared = power.toInt() == 2;
  if (is_given(weights)) {
    check_type(*weights, scores.scalar_type());
    call.loss.weights = with_rank(*weights, 1);
  }
  return call;
}

Call multilabel_call(const Tensor& scores, const Tensor& labels, int64_t reduction) {
  int64_t samples = 0;
  int64_t classes = 0;
  at::native::multilabel_margin_loss_shape_check(samples, classes, scores.dim(), scores, labels);
  return make_call(scores, labels, 2, reduction);
}

Tensor& forward(const Call& call, const Tensor& scores, Tensor& out) {
  prepare_out(out, call.result_sizes, {}, scores.options());
  ops::margin_loss(gpu_of(scores), call.loss, view_of(out));
  return out;
}

Tensor& backward(const Call& call, const Tensor& grad, const Tensor& scores, Tensor& out) {
  check_type(grad, scores.scalar_type());
  prepare_out(out, scores.sizes(), {}, scores.options());
  ops::margin_loss_backward(gpu_of(scores), call.loss, view_of(grad), with_rank(out, 2));
  return out;
}

Tensor empty_out(const Tensor& like) { return empty({0}, like.options()); }

Tensor& multi_out(const Tensor& scores, const Tensor& labels, const at::Scalar& power,
                  const at::Scalar& margin, const OptionalTensor& weights, int64_t reduction,
                  Tensor& out) {
  return forward(multi_class_call(scores, labels, power, margin, weights, reduction), scores, out);
}

Tensor multi(const Tensor& scores, const Tensor& labels, const at::Scalar& power,
             const at::Scalar& margin, const OptionalTensor& weights, int64_t reduction) {
  Tensor out = empty_out(scores);
  return multi_out(scores, labels, power, margin, weights, reduction, out);
}

Tensor& multi_backward_out(const Tensor& grad, const Tensor& scores, const Tensor& labels,
                           const at::Scalar& power, const at::Scalar& margin,
                           const OptionalTensor& weights, int64_t reduction, Tensor& out) {
  return backward(multi_class_call(scores, labels, power, margin, weights, reduction), grad, scores,
                  out);
}

Tensor multi_backward(const Tensor& grad, const Tensor& scores, const Tensor& labels,
                      const at::Scalar& power, const at::Scalar& margin,
                      const OptionalTensor& weights, int64_t reduction) {
  Tensor out = empty_out(scores);
  return multi_backward_out(grad, scores, labels, power, margin, weights, reduction, out);
}

std::tuple<Tensor&, Tensor&> multilabel_out(const Tensor& scores, const Tensor& labels,
                                            int64_t reduction, Tensor& out, Tensor& is_label) {
  Call call = multilabel_call(scores, labels, reduction);
  prepare_out(is_label, labels.sizes(), {}, scores.options());
  call.loss.is_label = with_rank(is_label, 2);
  return {forward(call, scores, out), is_label};
}

std::tuple<Tensor, Tensor> multilabel(const Tensor& scores, const Tensor& labels,
                                      int64_t reduction) {
  Tensor out = empty_out(scores);
  Tensor is_label = empty_out(scores);
  return multilabel_out(scores, labels, reduction, out, is_label);
}

Tensor& multilabel_backward_out(const Tensor& grad, const Tensor& scores, const Tensor& labels,
                                int64_t reduction, const Tensor& is_label, Tensor& out) {
  Call call = multilabel_call(scores, labels, reduction);
  TORCH_CHECK(is_label.sizes() == labels.sizes(), "Expected is_target to have size ",
              labels.sizes(), ", but got ", is_label.sizes());
  call.loss.is_label = with_rank(is_label, 2);
  return backward(call, grad, scores, out);
}

Tensor multilabel_backward(const Tensor& grad, const Tensor& scores, const Tensor& labels,
                           int64_t reduction, const Tensor& is_label) {
  Tensor out = empty_out(scores);
  return multilabel_backward_out(grad, scores, labels, reduction, is_label, out);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "multi_margin_loss", multi);
  add_kernel(library, "multi_margin_loss.out", multi_out);
  add_kernel(library, "multi_margin_loss_backward", multi_backward);
  add_kernel(library, "multi_margin_loss_backward.grad_input", multi_backward_out);
  add_kernel(library, "multilabel_margin_loss_forward", multilabel);
  add_kernel(library, "multilabel_margin_loss_forward.output", multilabel_out);
  add_kernel(library, "multilabel_margin_loss_backward", multilabel_backward);
  add_kernel(library, "multilabel_margin_loss_backward.grad_input", multilabel_backward_out);
}

}  // namespace pumice::aten
