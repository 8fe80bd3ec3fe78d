// bitsandbytes' Adam, whose moments may be quantized to a byte each.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// A stored byte means table[byte] * absmax[block], in blocks of 256.
struct MomentScales {
  View table;
  View absmax;
};

struct Moment {
  View values;  // float32, or uint8 with `scales`
  std::optional<MomentScales> scales;
};

struct BlockwiseAdam {
  Moment exp_avg;
  Moment exp_avg_sq;
  int64_t step;  // from 1
  double lr;
  double beta1;
  double beta2;
  double epsilon;
  double weight_decay;    // decoupled, as in AdamW
  double gradient_scale;  // multiplies the gradient
};

// All views are contiguous.
void blockwise_adam(Device& device, const View& parameter, const View& gradient,
                    const BlockwiseAdam& adam);

}  // namespace pumice::ops
