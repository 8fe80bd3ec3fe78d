// Complex arithmetic, for the kernels of operators that are mostly called on real tensors.
#pragma once

#include <ATen/TensorIterator.h>

namespace pumice::aten {

// The iterator's output is complex. Its inputs may be real.
void multiply_complex(const at::TensorIteratorBase& iterator);
void complex_sign(const at::TensorIteratorBase& iterator);

}  // namespace pumice::aten
