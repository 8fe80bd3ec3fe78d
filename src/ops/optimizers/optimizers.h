// Whole optimizer steps in one pass over memory, and the loss scaling that goes with 16-bit floats.
#pragma once

#include <optional>

#include "ops/foreach/multi_tensor_apply.h"

namespace pumice::ops {

// What every optimizer is given. The single arrays have one element each.
struct Step {
  List parameters;
  List gradients;
  double rate;
  std::optional<Array> rate_on_device;  // replaces `rate`
  double weight_decay;
  bool maximizes;
  std::optional<Array> gradient_scale;  // gradients are divided by it, in place
  std::optional<Array> found_infinity;  // where it is 1, nothing changes
};

struct Adam {
  List means;
  List squares;
  List largest_squares;  // empty, but for AMSGrad
  List step_counts;      // which include this step
  double beta1;
  double beta2;
  double epsilon;
  bool decouples_decay;  // AdamW
};

void adam(Device& device, const Step& step, const Adam& state);

struct Sgd {
  List velocities;  // empty without momentum
  double momentum;
  double dampening;
  bool is_nesterov;
  bool is_first_step;  // the velocities are not read
};

void sgd(Device& device, const Step& step, const Sgd& state);

// Multiplies `gradients` by `factor`, and sets `found_infinity` to 1 if one of them was not finite.
void unscale(Device& device, const List& gradients, const Array& factor,
             const Array& found_infinity);

struct ScaleSchedule {
  double growth;
  double backoff;
  int64_t growth_interval;
};

// Shrinks `scale` after an overflow, and grows it when `streak` steps have gone without one.
void update_scale(Device& device, const Array& scale, const Array& streak,
                  const Array& found_infinity, const ScaleSchedule& schedule);

}  // namespace pumice::ops
