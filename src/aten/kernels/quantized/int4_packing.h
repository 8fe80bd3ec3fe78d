// CUDA and this device pack int4 weights into tensors of one shape, but in different orders.
#pragma once

#include "aten/core/tensors.h"

namespace pumice::aten {

// Spares a tensor that was packed here the check below.
void note_own_packing(const Tensor& packed);

// Throws if the scales and zeros show that CUDA packed this weight. Only the first call for a
// tensor looks at it, and so waits for the device.
void refuse_cuda_packing(const Tensor& packed, int64_t group, const Tensor& scales_and_zeros);

}  // namespace pumice::aten
