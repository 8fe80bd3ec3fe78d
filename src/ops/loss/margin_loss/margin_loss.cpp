#include "ops/loss/margin_loss/margin_loss.h"

#include "ops/elementwise/elementwise.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

// Runs margin_loss.comp, with a thread for each element of `out`.
void run(Launch& launch, const MarginLoss& loss, const View& out) {
  const int64_t classes = loss.scores.sizes[1];
  const int64_t divisor = loss.averages_samples ? out.count() : classes;
  if (loss.weights) {
    launch.read("weights", *loss.weights).set_index("weights_stride", loss.weights->strides[0]);
  }
  if (loss.is_label) launch.set_indices("is_label_strides", loss.is_label->strides);
  launch.checks_indices()
      .read("scores", loss.scores)
      .read("labels", loss.labels)
      .write("dst", out)
      .set_indices("scores_strides", loss.scores.strides)
      .set_indices("labels_strides", loss.labels.strides)
      .set_indices("dst_strides", out.strides)
      .set_value("margin", loss.margin)
      .set_value("scale", 1 / static_cast<double>(divisor))
      .set_int("is_squared", loss.is_squared)
      .set_divisor("classes", classes)
      .set_index("count", out.count())
      .arithmetic(loss.scores.count() * classes)
      .run_threads(out.count());
}

}  // namespace

void margin_loss(Device& device, const MarginLoss& loss, const View& out) {
  static const Reduction& sum = reduction("sum");
  if (loss.scores.count() == 0) return fill(device, out, 0);
  const Scratch terms(device, computed_as(loss.scores.dtype), loss.scores.sizes);
  Launch launch(device, "ops/loss/margin_loss/margin_loss.comp");
  launch.compute_in(loss.scores.dtype);
  if (loss.is_label) launch.write("is_label", *loss.is_label);
  run(launch, loss, terms.view());
  reduce(device, sum, terms.view().dtype, terms.view(), DimSet().set(0, out.rank() == 0).set(1),
         {out});
}

void margin_loss_backward(Device& device, const MarginLoss& loss, const View& out_grad,
                          const View& scores_grad) {
  if (loss.scores.count() == 0) return;
  Launch launch(device, "ops/loss/margin_loss/margin_loss.comp");
  launch.label("margin_loss_backward")
      .compute_in(loss.scores.dtype)
      .read("out_grad", out_grad)
      .set_index("out_grad_stride", out_grad.broadcast_to({loss.scores.sizes[0]}).strides[0]);
  if (loss.is_label) launch.read("is_label", *loss.is_label);
  run(launch, loss, scores_grad);
}

}  // namespace pumice::ops
