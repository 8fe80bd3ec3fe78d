// Max, average, adaptive and fractional pooling over the last one, two or three dimensions of a
// view, and their backward passes.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// Kernel size, stride, padding and dilation, each with an entry for every spatial dimension. The
// output's sizes say how many windows there are, so ceil_mode needs no flag.
struct Windows {
  int rank = 0;
  bool is_adaptive = false;
  Dims sizes;
  Dims strides;
  Dims padding;
  Dims dilations;

  static Windows sliding(const Dims& sizes, const Dims& strides, const Dims& padding,
                         const Dims& dilations) {
    return {sizes.size(), false, sizes, strides, padding, dilations};
  }

  // Adaptive pooling: the windows divide the input evenly, and overlap where it does not divide.
  static Windows adaptive(int rank) { return {rank, true, {}, {}, {}, {}}; }
};

// What a window's sum is divided by.
struct Averaging {
  bool count_include_pad = false;
  std::optional<int64_t> divisor = std::nullopt;  // PyTorch's divisor_override
};

// An index is a row-major position in the input's spatial dimensions: that of the window's last
// NaN, or else of its first maximum.
void max_pool(Device& device, const View& in, const Windows& windows, const View& out,
              const std::optional<View>& indices);

// Average pooling does not support dilation.
void average_pool(Device& device, const View& in, const Windows& windows,
                  const Averaging& averaging, const View& out);

// `window` is the kernel size. `samples` holds the random numbers, from 0 to 1, that place the
// windows. It is (batch, channels, axes), in PyTorch's order: width first for images, and depth
// first for volumes. The other views are (batch, channels, two or three spatial dimensions).
void fractional_max_pool(Device& device, const View& in, const Dims& window, const View& samples,
                         const View& out, const View& indices);

// Each index must lie in its own window, as max_pool's do. Any other is ignored.
void max_pool_backward(Device& device, const View& grad_out, const View& indices,
                       const Windows& windows, const View& grad_in);

void average_pool_backward(Device& device, const View& grad_out, const Windows& windows,
                           const Averaging& averaging, const View& grad_in);

}  // namespace pumice::ops
