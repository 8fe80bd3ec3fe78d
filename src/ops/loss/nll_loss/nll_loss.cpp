#include "ops/loss/nll_loss/nll_loss.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 128;

// Enough workgroups to fill the device, and few enough for one workgroup to add their partial sums.
constexpr int64_t kGroupsPerComputeUnit = 16;

// Binds what labels.glsl needs. `per_label` has an element for each label: the unreduced losses, or
// their gradient.
Launch& bind_labels(Launch& launch, const View& scores, const Labels& labels,
                    const View& per_label) {
  const LoopNest nest(std::array{labels.classes, scores.selected(1, 0), per_label});
  launch.threads(kThreads)
      .compute_in(scores.dtype)
      .may_report("target {value} is out of bounds for {limit} classes")
      .define("HAS_WEIGHTS", labels.weights.has_value());
  if (labels.weights) {
    launch.read("weights", *labels.weights).set_index("weight_stride", labels.weights->strides[0]);
  }
  return launch.read("labels", labels.classes)
      .set_uint64("ignore_index", labels.ignore_index)
      .set_index("classes", scores.sizes[1])
      .set_index("class_stride", scores.strides[1])
      .set_indices("label_strides", nest.strides(0))
      .set_indices("score_strides", nest.strides(1))
      .set_indices("per_label_strides", nest.strides(2))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count());
}

}  // namespace

void nll_losses(Device& device, const View& scores, const Labels& labels, const View& out) {
  Launch launch(device, "ops/loss/nll_loss/losses.comp");
  bind_labels(launch, scores, labels, out)
      .read("scores", scores)
      .write("losses", out)
      .run_threads(out.count());
}

void nll_loss(Device& device, const View& scores, const Labels& labels, bool is_mean,
              const View& out, const View& total_weight) {
  const int64_t groups = std::min(divide_up(labels.classes.count(), kThreads),
                                  device.capabilities().compute_units * kGroupsPerComputeUnit);
  const Scratch partial_sums(device, computed_as(scores.dtype), {groups, 2});
  Launch launch(device, "ops/loss/nll_loss/partial_sums.comp");
  bind_labels(launch, scores, labels, labels.classes)
      .read("scores", scores)
      .write("partial_sums", partial_sums.view())
      .set_index("groups", groups)
      .run_groups(groups);
  Launch(device, "ops/loss/nll_loss/total.comp")
      .threads(kThreads)
      .compute_in(scores.dtype)
      .read("partial_sums", partial_sums.view())
      .write("loss", out)
      .write("total_weight", total_weight)
      .set_index("groups", groups)
      .set_int("is_mean", is_mean)
      .run_groups(1);
}

void nll_loss_backward(Device& device, const View& gradient, const Labels& labels,
                       const std::optional<View>& total_weight, const View& out) {
  fill(device, out, 0);
  Launch launch(device, "ops/loss/nll_loss/backward.comp");
  bind_labels(launch, out, labels, gradient.broadcast_to(labels.classes.sizes))
      .define("IS_MEAN", total_weight.has_value());
  if (total_weight) launch.read("total_weight", *total_weight);
  launch.read("gradient", gradient).write("dst", out).run_threads(labels.classes.count());
}

}  // namespace pumice::ops
