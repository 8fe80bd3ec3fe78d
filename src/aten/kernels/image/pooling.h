// What pooling shares with its gradients.
#pragma once

#include "aten/core/tensors.h"
#include "ops/image/pooling/pooling.h"

namespace pumice::aten {

// A list of one number stands for every dimension, and no strides for those of the size.
ops::Windows sliding(int rank, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                     IntArrayRef dilation);

// Checks the arguments too.
at::DimVector max_pool3d_sizes(const Tensor& self, IntArrayRef kernel_size,
                               IntArrayRef kernel_stride, IntArrayRef kernel_padding,
                               IntArrayRef kernel_dilation, bool ceil_mode);

// Of a result in the layout of `self`. Empty for a contiguous one.
at::DimVector max_pool3d_strides(const Tensor& self, IntArrayRef sizes);

}  // namespace pumice::aten
