// PyTorch's own linear layers with int8 and int4 weights. The input and the contiguous output are
// matrices of float32, float16 or bfloat16, and the weight is N x K.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// `weight` is int8, and `scales` has an entry for each of its rows.
void linear_int8(Device& device, const View& input, const View& weight, const View& scales,
                 const View& out);

// A packed int4 weight is int32, with the sizes that PyTorch gives it. Its bytes are those of the
// uint8 matrix that it was made from (see decoders/int4.glsl). Users keep it in checkpoints, so
// the format must not change.
Dims int4_packed_sizes(const View& bytes, int64_t inner_tiles);
void pack_int4(Device& device, const View& bytes, const View& packed);
int64_t count_int4_rows(const View& packed);

// `groups` is [group, row, (scale, zero)].
void linear_int4(Device& device, const View& input, const View& weight, int64_t group,
                 const View& groups, const View& out);

}  // namespace pumice::ops
