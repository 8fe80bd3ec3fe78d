// The negative log-likelihood (NLL) loss, and its gradient.
#include "ops/loss/nll_loss/nll_loss.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

// ATen's numbers for the `reduction` argument.
constexpr int64_t kNoReduction = 0;
constexpr int64_t kMean = 1;

// A single row of scores is a batch of one.
View batch_of(const View& scores) { return scores.rank() == 1 ? scores.unsqueezed(0) : scores; }

ops::Labels labels_of(const Call& call, const View& scores) {
  ops::Labels labels{at_least_1d(call.tensor("target")), {}, call.integer("ignore_index")};
  expect(is_float(scores.dtype), "its scores are not floats");
  expect(labels.classes.dtype == DType::kInt64 || labels.classes.dtype == DType::kUInt8,
         "its target is not int64 or uint8");
  expect(scores.rank() >= 2 && labels.classes.sizes == scores.selected(1, 0).sizes,
         "its target does not fit its scores");
  if (call.has("weight")) {
    labels.weights = call.tensor("weight");
    expect(labels.weights->dtype == scores.dtype && labels.weights->sizes == Dims{scores.sizes[1]},
           "it has not one weight for each class");
  }
  return labels;
}

void nll_loss(Call& call) {
  const View scores = batch_of(call.first());
  const ops::Labels labels = labels_of(call, scores);
  const int64_t reduction = call.integer("reduction");
  if (reduction == kNoReduction && call.first().rank() > 1) {
    ops::nll_losses(call.device(), scores, labels, call.result());
    return call.fill(call.result(1), 0);
  }
  ops::nll_loss(call.device(), scores, labels, reduction == kMean, call.result(), call.result(1));
}

void nll_loss_backward(Call& call) {
  const View out = batch_of(call.result_like(call.tensor("self")));
  const bool is_mean = call.integer("reduction") == kMean;
  ops::nll_loss_backward(call.device(), call.first(), labels_of(call, out),
                         is_mean ? std::optional(call.tensor("total_weight")) : std::nullopt, out);
}

void add_operators(Registry& registry) {
  registry.add("nll_loss_forward nll_loss2d_forward", {.plan = nll_loss});
  registry.add("nll_loss_backward nll_loss2d_backward", {.plan = nll_loss_backward});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
