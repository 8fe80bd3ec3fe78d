// Stage two of _foreach_norm. A workgroup reduces one tensor's results from norm_partials.comp.
#include "ops/core/math/math.glsl"
#include "ops/foreach/norm.glsl"

void main() {
  table_row = uint(group_index());
  const index_t end = index_cell(end_chunk);
  T total = 0;
  for (index_t i = index_cell(first_chunk) + gl_LocalInvocationID.x; i < end; i += THREADS) {
    total = combine(total, load(partials, i));
  }
  total = reduce_workgroup(total);
  if (gl_LocalInvocationID.x == 0) store(norms, 0, ORDER == 2 ? math_sqrt(total) : total);
}
