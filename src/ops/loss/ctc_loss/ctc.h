// The loss of connectionist temporal classification (Graves and others, 2006). A target of n labels
// has 2n + 1 states: its labels, with a blank before, between and after them.
#pragma once

#include <span>

#include "ops/core/view.h"

namespace pumice::ops {

// One sample. Its labels are among the elements of `targets`, a last stride apart.
struct CtcSample {
  int64_t steps;
  int64_t labels;
  int64_t first_label_offset;
};

struct Ctc {
  View log_probabilities;  // (step, sample, class)
  View targets;
  std::span<const CtcSample> samples;
  int64_t blank;
};

// `paths` (sample, step, state) gets the log probability of reaching each state, within a sample's
// own lengths. Labels that are not classes are reported. Throws Unsupported if the states do not
// fit in shared memory.
void ctc_loss(Device& device, const Ctc& ctc, const View& losses, const View& paths);

// Deterministic. Like PyTorch's, it holds only for probabilities that come from a softmax.
void ctc_loss_backward(Device& device, const Ctc& ctc, const View& losses, const View& paths,
                       const View& losses_grad, bool zeroes_infinity, const View& out);

}  // namespace pumice::ops
