// A Stockham transform of any length up to THREADS, which is only an argument. A thread computes
// one element of each stage, as a direct sum over the stage's prime. A workgroup takes as many
// signals as it has threads for.
#include "ops/fft/roots.glsl"
#include "ops/fft/signals.glsl"

shared T roots[THREADS];
shared T exchanged[THREADS];

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const uint slots = THREADS / LENGTH, k = thread % LENGTH;
  const uint slot = min(thread / LENGTH, slots - 1);
  const index_t signal = group_index() * slots + slot;
  roots[thread] = root(k);
  T value = decoded(k, fetch(src_start(min(signal, args.signals - 1)), k), T(0));

  uint span = 1, radix = min(2, LENGTH);
  do {
    while (LENGTH / span % radix != 0) ++radix;
    barrier();
    exchanged[thread] = value;
    barrier();
    const uint next_span = span * radix;
    const uint first = slot * LENGTH + k / next_span * span + k % span;
    const uint power_step = k % next_span * (LENGTH / next_span);
    value = exchanged[first];
    for (uint leg = 1; leg < radix; ++leg) {
      value += times(exchanged[first + leg * (LENGTH / radix)], roots[leg * power_step % LENGTH]);
    }
    span = next_span;
  } while (span < LENGTH);

  if (thread < slots * LENGTH && signal < args.signals) put(dst_start(signal), k, value, T(0));
}
