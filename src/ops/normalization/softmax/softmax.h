// Softmax and its logarithm, along one dimension.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

enum class SoftmaxKind : uint8_t {
  kPlain,
  kSafe,  // a row of nothing but -infinity gives zeros, not NaN
  kLog,
};

// `out` has the sizes of `input`, and may be `input` itself. Its dtype may differ.
void softmax(Device& device, SoftmaxKind kind, const View& input, int dim, const View& out);

// The gradient of the input, from the `result` of softmax and its `gradient`.
void softmax_backward(Device& device, SoftmaxKind kind, const View& gradient, const View& result,
                      int dim, const View& out);

}  // namespace pumice::ops
