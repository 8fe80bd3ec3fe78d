// Reflection and replication padding in one to three dimensions, and its backward pass.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

struct Padding {
  // Chooses reflection, which mirrors about the edge without repeating it, over replication, which
  // repeats the edge. A reflection must be shorter than the input.
  bool reflects = false;

  // What is added before each spatial dimension, outermost first. A negative amount crops. What
  // comes after follows from the sizes.
  Dims before;
};

// The views are (batch, channels, one to three spatial dimensions), of one dtype.
void pad(Device& device, const View& input, const Padding& padding, const View& out);
void pad_backward(Device& device, const View& grad_out, const Padding& padding,
                  const View& grad_in);

}  // namespace pumice::ops
