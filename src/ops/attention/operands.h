// Binds what operands.glsl reads.
#pragma once

#include <initializer_list>

#include "ops/attention/attention.h"

namespace pumice::ops {

// The width that kernels are compiled for. Narrower heads are padded with zeros as they are read.
int64_t padded_width(const Attention& attention);

// Threads move `run` neighbouring elements of a head: in one access, if the operands and the
// kernel's `other_views` all allow it.
void bind_operands(Launch& launch, const Attention& attention, int64_t run,
                   std::initializer_list<const View*> other_views = {});

// Of one product with the size of the scores.
int64_t count_operations(const Attention& attention);

}  // namespace pumice::ops
