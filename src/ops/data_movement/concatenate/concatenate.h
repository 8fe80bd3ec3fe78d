// torch.cat: joins views along a dimension, several to a dispatch.
#pragma once

#include <span>

#include "ops/core/view.h"

namespace pumice::ops {

// The inputs have `out`'s sizes in every other dimension, and are cast to its dtype.
void concatenate(Device& device, std::span<const View> inputs, int dim, const View& out);

}  // namespace pumice::ops
