// A tree reduction of losses and weights in shared memory. Its order is fixed, so it is
// deterministic.
shared T shared_losses[THREADS];
shared T shared_weights[THREADS];

// Only the first thread gets the sums. The whole workgroup must call this.
void sum_over_workgroup(inout T loss, inout T weight) {
  const uint thread = gl_LocalInvocationID.x;
  for (uint stride = THREADS / 2; stride > 0; stride /= 2) {
    // The upper half writes to slots that no earlier round has used, so one barrier a round is
    // enough.
    if (thread >= stride && thread < 2 * stride) {
      shared_losses[thread] = loss;
      shared_weights[thread] = weight;
    }
    barrier();
    if (thread < stride) {
      loss += shared_losses[thread + stride];
      weight += shared_weights[thread + stride];
    }
  }
}
