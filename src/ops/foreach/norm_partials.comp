// Stage one of _foreach_norm, by multi-tensor apply. A workgroup reduces one chunk to a partial
// result. norm.comp is stage two.
#include "ops/foreach/multi_tensor_apply.glsl"
#include "ops/foreach/norm.glsl"

T thread_total = 0;

void apply(inout T x[LISTS]) {
  thread_total = combine(thread_total, ORDER == 2 ? x[0] * x[0] : abs(x[0]));
}

void main() {
  find_row();
  apply_to_chunk();
  const T total = reduce_workgroup(thread_total);
  if (gl_LocalInvocationID.x == 0) store(partials, group_index(), total);
}
