// The first pass of stream compaction. A workgroup counts the elements that are not zero in one
// chunk of the mask.
#include "ops/indexing/compaction/mask.glsl"

void main() {
  uint found = 0;
  for (index_t tile = chunk_begin(); tile < chunk_end(); tile += TILE) {
    found += bitCount(flags_in(tile));
  }
  const index_t total = workgroup_sum(found);
  if (gl_LocalInvocationID.x == 0) store(counts, group_index(), total);
}
