// The reduction that both stages of _foreach_norm share. ORDER is 1, 2, or 0 for the infinity norm.
T combine(T a, T b) { return ORDER == 0 ? math_maximum(a, b) : a + b; }

const uint FAN_IN = 16;
shared T totals[THREADS];

// The result is valid in thread 0 only. The whole workgroup must call this together.
T reduce_workgroup(T total) {
  const uint thread = gl_LocalInvocationID.x;
  totals[thread] = total;
  barrier();
  if (thread < FAN_IN) {
    for (uint i = thread + FAN_IN; i < THREADS; i += FAN_IN) total = combine(total, totals[i]);
    totals[thread] = total;
  }
  barrier();
  if (thread == 0) {
    for (uint i = 1; i < FAN_IN; ++i) total = combine(total, totals[i]);
  }
  return total;
}
