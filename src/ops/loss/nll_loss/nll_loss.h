// The negative log-likelihood (NLL) loss. Scores have their classes in dimension 1, and the labels
// have the scores' other dimensions.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// A label that is neither a class nor `ignore_index` is an error at the next synchronisation.
struct Labels {
  View classes;
  std::optional<View> weights;  // one for each class
  int64_t ignore_index;
};

// The unreduced loss. `out` has the labels' sizes.
void nll_losses(Device& device, const View& scores, const Labels& labels, const View& out);

// The sum of the losses, which `is_mean` divides by the labels' total weight. Deterministic.
void nll_loss(Device& device, const View& scores, const Labels& labels, bool is_mean,
              const View& out, const View& total_weight);

// `gradient` is broadcast to the labels, and divided by `total_weight` if there is one. `out` has
// the scores' sizes.
void nll_loss_backward(Device& device, const View& gradient, const Labels& labels,
                       const std::optional<View>& total_weight, const View& out);

}  // namespace pumice::ops
