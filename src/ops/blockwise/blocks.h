// Maps the blocks of a flat array to teams of threads. blocks.glsl is the shader's half.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Queues a team for each of `blocks` rows of `length` positions. A thread tile covers a row of up
// to 256.
void run_blocks(Device& device, Launch& launch, int64_t blocks, int64_t length);

// Throws unless `view` is `count` contiguous elements of `dtype`.
void check_flat(const View& view, const char* name, DType dtype, int64_t count);

// Throws unless `view` is contiguous, and float32, float16 or bfloat16.
void check_flat_floats(const View& view, const char* name);

}  // namespace pumice::ops
