// Matrix multiplication of complex views, as one real GEMM.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct ComplexGemm {
  bool conjugate_a = false;
  bool conjugate_b = false;
  std::optional<View> bias = {};  // broadcast to the output, which it may be; unread if beta is 0
  Scalar alpha = 1;
  Scalar beta = 1;
};

// out = alpha * op(a) @ op(b) + beta * bias, for matrices or for batches of them, at full
// precision. The views have one dtype. It may be real, so that one caller serves both fields.
void complex_matmul(Device& device, const View& a, const View& b, const View& out,
                    const ComplexGemm& how = {});

}  // namespace pumice::ops
