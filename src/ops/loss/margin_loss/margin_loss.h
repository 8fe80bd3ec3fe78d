// multi_margin_loss and multilabel_margin_loss: hinge losses between a sample's labels and each of
// its other classes.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct MarginLoss {
  View scores;  // (sample, class)
  // One label for each sample, or for the multi-label loss (sample, class): lists that end at the
  // first -1.
  View labels;
  // Multi-label only: (sample, class), and 1 where a class is listed. The forward pass writes it.
  std::optional<View> is_label = {};
  std::optional<View> weights = {};  // one for each class, looked up by the label
  double margin = 1;
  bool is_squared = false;
  bool averages_samples = false;
};

// `out` has an element for each sample, or no dimensions for their sum. A label that is not a class
// is an error at the next synchronisation.
void margin_loss(Device& device, const MarginLoss& loss, const View& out);

void margin_loss_backward(Device& device, const MarginLoss& loss, const View& out_grad,
                          const View& scores_grad);

}  // namespace pumice::ops
