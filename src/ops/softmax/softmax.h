// Softmax and its logarithm, along one dimension.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

enum class SoftmaxKind : uint8_t { kPlain, kLog };

// `out` has the sizes of `input`, and may be `input` itself. Its dtype may differ.
void softmax(Device& device, SoftmaxKind kind, const View& input, int dim, const View& out);

}  // namespace pumice::ops
