// A thread finds the bins of POINTS_PER_THREAD points, a workgroup's width apart, by binary search
// of each axis's edges. With MAX_SHARED_BINS, a workgroup sums its points in shared memory, and
// then adds those sums to the histogram. Otherwise it stores each point's bin, or -1.

// Whatever the edges hold, the bin is one of the grid's.
bool find_bin(index_t point, out index_t bin) {
  bin = 0;
  UNROLLED(axis, args.bins.length()) {
    const T x = load(points, point * args.point_strides[0] + axis * args.point_strides[1]);
    const index_t first = args.first_edges[axis];
    index_t low = 0, high = args.bins[axis];
    if (!(x >= load(edges, first) && x <= load(edges, first + high))) return false;
    while (high - low > 1) {
      const index_t middle = low + (high - low) / 2;
      if (load(edges, first + middle) <= x) {
        low = middle;
      } else {
        high = middle;
      }
    }
    bin = bin * args.bins[axis] + low;
  }
  return true;
}

#if MAX_SHARED_BINS
// Counts, or the bits of floats. Few bins have several copies, so that few threads contend for
// each.
shared uint partial_sums[MAX_SHARED_BINS];

#if HAS_WEIGHTS
#define Sum float
#define DECODE uintBitsToFloat
#else
#define Sum int
#define DECODE int
#endif

void add_to_bin(index_t number, Sum weight) {
  if (weight == 0) return;
  const uint bin = uint(number) * args.copies + gl_LocalInvocationID.x % args.copies;
#if HAS_WEIGHTS
  for (uint expected = partial_sums[bin];;) {
    const uint sum = floatBitsToUint(uintBitsToFloat(expected) + weight);
    const uint found = atomicCompSwap(partial_sums[bin], expected, sum);
    if (found == expected) break;
    expected = found;
  }
#else
  atomicAdd(partial_sums[bin], uint(weight));
#endif
}
#endif

void main() {
  const uint thread = gl_LocalInvocationID.x;
#if MAX_SHARED_BINS
  for (uint i = thread; i < args.total_bins * args.copies; i += THREADS) partial_sums[i] = 0;
  barrier();
  // A run of points in one bin is added at once.
  index_t run_bin = 0;
  Sum run_sum = 0;
#endif
  const index_t first = group_index() * (POINTS_PER_THREAD * THREADS);
  const index_t end = min(first + POINTS_PER_THREAD * THREADS, args.count);
  for (index_t point = first + thread; point < end; point += THREADS) {
    index_t bin;
    const bool is_inside = find_bin(point, bin);
#if MAX_SHARED_BINS
    if (!is_inside) continue;
    if (bin != run_bin) {
      add_to_bin(run_bin, run_sum);
      run_bin = bin;
      run_sum = 0;
    }
#if HAS_WEIGHTS
    run_sum += load(weights, point * args.weight_stride);
#else
    ++run_sum;
#endif
#else
    store(numbers, point, is_inside ? int64_t(bin) : -1l);
#endif
  }
#if MAX_SHARED_BINS
  add_to_bin(run_bin, run_sum);
  barrier();
  for (uint bin = thread; bin < args.total_bins; bin += THREADS) {
    Sum sum = 0;
    for (uint copy = 0; copy < args.copies; ++copy) {
      sum += DECODE(partial_sums[bin * args.copies + copy]);
    }
    if (sum != 0) atomic_add(sums, bin, sum);
  }
#endif
}
