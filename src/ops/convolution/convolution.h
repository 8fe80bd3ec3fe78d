// Convolution in one to three spatial dimensions: forward (fprop), transposed, and the gradients of
// the input (dgrad) and of the weight (wgrad).
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct Convolution {
  View input;   // [image, channel, spatial...]
  View weight;  // [filter, channel of its group, window...]
  std::optional<View> bias;
  Dims stride;
  Dims padding;
  Dims dilation;
  int64_t groups = 1;

  // If transposed, `input` has a channel for each filter, and the output has the weight's channels.
  bool is_transposed = false;

  // What an int8 input is padded with: its zero point. A transposed convolution has none.
  int64_t padding_value = 0;
};

// Throws unless the convolution is consistent, and can have a result of these sizes.
void check_convolution(const Convolution& convolution, const Dims& out);

// `out` is [image, filter, spatial...], and its sizes say how far the windows go. It has the
// input's dtype, or int32 for int8.
void convolve(Device& device, const Convolution& convolution, const View& out);

// Computes whichever of dgrad and wgrad are given a view. `gradient` is that of the output.
void convolve_backward(Device& device, const Convolution& convolution, const View& gradient,
                       const std::optional<View>& input_gradient,
                       const std::optional<View>& weight_gradient);

}  // namespace pumice::ops
