// Joins the terms of a norm, whose ORDER is 1, 2, or 0 for the largest magnitude.
T join(T a, T b) { return ORDER == 0 ? math_maximum(a, b) : a + b; }

const uint FAN_IN = 16;
shared T totals[THREADS];

// Valid in thread 0. The whole workgroup must call it together.
T join_workgroup(T total) {
  const uint thread = gl_LocalInvocationID.x;
  totals[thread] = total;
  barrier();
  if (thread < FAN_IN) {
    for (uint i = thread + FAN_IN; i < THREADS; i += FAN_IN) total = join(total, totals[i]);
    totals[thread] = total;
  }
  barrier();
  if (thread == 0) {
    for (uint i = 1; i < FAN_IN; ++i) total = join(total, totals[i]);
  }
  return total;
}
