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

// Each row's max, and the logarithm of its sum of exp(input - max), in one pass. Log-softmax
// subtracts them in turn: their sum, the logsumexp, would lose the digits of a small loss.
void softmax_statistics(Device& device, const View& input, int dim, const View& row_max,
                        const View& log_row_sum);

// The gradient of the input, from the `result` of softmax and its `gradient`.
void softmax_backward(Device& device, SoftmaxKind kind, const View& gradient, const View& result,
                      int dim, const View& out);

}  // namespace pumice::ops
