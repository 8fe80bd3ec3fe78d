// Fused optimizers, which take a whole step in one pass over memory, and GradScaler's loss scaling
// for mixed-precision training (AMP).
#pragma once

#include <optional>

#include "ops/foreach/multi_tensor_apply.h"

namespace pumice::ops {

// What every optimizer is given. Each optional Array has one element.
struct Step {
  List parameters;
  List gradients;
  double lr;
  std::optional<Array> lr_on_device;  // replaces `lr`, the learning rate
  double weight_decay;
  bool maximizes;
  std::optional<Array> gradient_scale;  // gradients are divided by it, in place
  std::optional<Array> found_infinity;  // if it is 1, the step is skipped
};

struct Adam {
  List exp_avgs;
  List exp_avg_sqs;
  List max_exp_avg_sqs;  // empty except for AMSGrad
  List step_counts;      // already incremented for this step
  double beta1;
  double beta2;
  double epsilon;
  bool decouples_decay;  // AdamW
};

void adam(Device& device, const Step& step, const Adam& state);

struct Sgd {
  List momentum_buffers;  // empty without momentum
  double momentum;
  double dampening;
  bool is_nesterov;
  bool is_first_step;  // the momentum buffers are written but not read
};

void sgd(Device& device, const Step& step, const Sgd& state);

// Multiplies `gradients` by `inverse_scale`, and sets `found_infinity` to 1 if one of them was not
// finite.
void unscale(Device& device, const List& gradients, const Array& inverse_scale,
             const Array& found_infinity);

struct ScaleSchedule {
  double growth;
  double backoff;
  int64_t growth_interval;
};

// Shrinks `scale` after an overflow, and grows it after `growth_interval` steps without one.
// `growth_tracker` counts those steps.
void update_scale(Device& device, const Array& scale, const Array& growth_tracker,
                  const Array& found_infinity, const ScaleSchedule& schedule);

}  // namespace pumice::ops
