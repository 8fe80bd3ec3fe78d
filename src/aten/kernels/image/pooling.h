// Helpers that the forward and backward pooling kernels share.
#pragma once

#include "aten/core/tensors.h"
#include "ops/image/pooling/pooling.h"

namespace pumice::aten {

// Converts PyTorch's pooling arguments. A list of one number applies to every dimension, and an
// empty stride defaults to the kernel size.
ops::Windows sliding(int rank, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                     IntArrayRef dilation);

// Checks max_pool3d's arguments, and returns the sizes of its output.
at::DimVector max_pool3d_sizes(const Tensor& self, IntArrayRef kernel_size,
                               IntArrayRef kernel_stride, IntArrayRef kernel_padding,
                               IntArrayRef kernel_dilation, bool ceil_mode);

// The strides of an output in the memory format of `self`, or an empty list if that is contiguous.
at::DimVector max_pool3d_strides(const Tensor& self, IntArrayRef sizes);

}  // namespace pumice::aten
