// A small histogram, which one workgroup counts in shared memory. A thread takes STEPS elements at
// a time, a workgroup's width apart.
#include "ops/core/loop_nest.glsl"
#include "ops/core/math/math.glsl"

const uint STEPS = 4;

shared uint counts[MAX_BINS];

int bin_of(T a, T b, T c, T d) {
  precise T number = T(BIN_NUMBER);
  return int(number);
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  for (uint bin = thread; bin < args.bins; bin += THREADS) counts[bin] = 0;
  barrier();
  for (index_t first = thread; first < args.count; first += STEPS * THREADS) {
    T values[STEPS];
    UNROLLED(step, STEPS) {
      UNRAVEL(coordinates, min(first + step * THREADS, args.count - 1), args.sizes);
      LOCATE(offset, coordinates, args.src_strides);
      values[step] = T(load(src, offset));
    }
    UNROLLED(step, STEPS) {
      if (first + step * THREADS >= args.count) break;
      const int bin = bin_of(values[step], args.low, args.high, T(args.bins));
      if (uint(bin) < args.bins) atomicAdd(counts[bin], 1);
    }
  }
  barrier();
  for (uint bin = thread; bin < args.bins; bin += THREADS) {
    store(dst, bin * args.dst_stride, int(counts[bin]));
  }
}
