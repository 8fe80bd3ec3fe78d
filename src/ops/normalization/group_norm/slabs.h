// Group norm of dense images in one pass over memory, or two. slabs.glsl is the shader's half.
//
// slab:   the neighbouring groups of one sample that a workgroup takes, seen as a matrix of vectors
// column: with channels innermost, one vector of a pixel's channels; otherwise a whole group
// line:   one vector of each column: a pixel, or the same place in each group
// split:  the lines of a slab that one workgroup takes, where it cannot hold them all
#pragma once

#include "ops/normalization/group_norm/group_norm.h"

namespace pumice::ops {

// Returns false, having queued nothing, if the layout or the sizes do not suit it.
bool try_group_norm_by_slabs(Device& device, const Norm& norm, int64_t groups, const View& input,
                             const GroupStatistics& saved, const View& out);

}  // namespace pumice::ops
