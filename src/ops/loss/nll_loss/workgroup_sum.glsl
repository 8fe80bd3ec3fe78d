// The sums of a workgroup's losses and weights, in a fixed order.
shared T shared_losses[THREADS];
shared T shared_weights[THREADS];

// Only the first thread gets the sums. The whole workgroup must call this.
void sum_over_workgroup(inout T loss, inout T weight) {
  const uint thread = gl_LocalInvocationID.x;
  for (uint reach = THREADS / 2; reach > 0; reach /= 2) {
    // The upper half hands over, into slots that no earlier round has used.
    if (thread >= reach && thread < 2 * reach) {
      shared_losses[thread] = loss;
      shared_weights[thread] = weight;
    }
    barrier();
    if (thread < reach) {
      loss += shared_losses[thread + reach];
      weight += shared_weights[thread + reach];
    }
  }
}
