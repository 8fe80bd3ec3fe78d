// A workgroup joins the terms of one chunk, as multi_tensor_apply.glsl deals them out.
#include "ops/foreach/multi_tensor_apply.glsl"
#include "ops/foreach/norm.glsl"

T own_total = 0;

void apply(inout T x[LISTS]) { own_total = join(own_total, ORDER == 2 ? x[0] * x[0] : abs(x[0])); }

void main() {
  find_row();
  visit_chunk();
  const T total = join_workgroup(own_total);
  if (gl_LocalInvocationID.x == 0) store(parts, group_index(), total);
}
