// Connectionist temporal classification (CTC) loss, by the forward-backward algorithm (Graves and
// others, 2006). A target of n labels is extended to 2n + 1 states: its labels, with a blank
// before, between and after them.
#pragma once

#include <span>

#include "ops/core/view.h"

namespace pumice::ops {

// One sample of the batch. Its labels start at `first_label_offset` in `targets`, and are spaced by
// the last stride of `targets`.
struct CtcSample {
  int64_t input_length;
  int64_t target_length;
  int64_t first_label_offset;
};

struct Ctc {
  View log_probabilities;  // (step, sample, class)
  View targets;
  std::span<const CtcSample> samples;
  int64_t blank;
};

// `log_alpha` (sample, time step, state) gets the forward variables: the log probability of
// reaching each state. Only entries within a sample's own lengths are written. A label that is not
// a class is an error at the next synchronisation. Throws Unsupported if the states do not fit in
// shared memory.
void ctc_loss(Device& device, const Ctc& ctc, const View& losses, const View& log_alpha);

// Deterministic. Like PyTorch's, this gradient is right only for the output of a log_softmax.
void ctc_loss_backward(Device& device, const Ctc& ctc, const View& losses, const View& log_alpha,
                       const View& losses_grad, bool zeroes_infinity, const View& out);

}  // namespace pumice::ops
