// Matrix multiplication (mm, bmm, addmm) of strided views, as a GEMM.
#pragma once

#include "ops/gemm/gemm.h"

namespace pumice::ops {

// Throws unless these are the sizes of two matrices and their product, or of batches of them.
void check_matmul_sizes(const Dims& a, const Dims& b, const Dims& out);

// out = alpha * a @ b + beta * addend, for matrices or for batches of them. The addend is
// broadcast to `out`, and is not read when beta is 0.
void matmul(Device& device, const View& a, const View& b, const View& out,
            const Epilogue& epilogue = {});

}  // namespace pumice::ops
