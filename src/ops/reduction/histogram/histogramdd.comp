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
shared uint partial_sums[MAX_SHARED_BINS];  // counts, or the bits of floats

void add_point(index_t point, uint bin) {
#if HAS_WEIGHTS
  const float weight = load(weights, point * args.weight_stride);
  for (uint expected = partial_sums[bin];;) {
    const uint sum = floatBitsToUint(uintBitsToFloat(expected) + weight);
    const uint found = atomicCompSwap(partial_sums[bin], expected, sum);
    if (found == expected) break;
    expected = found;
  }
#else
  atomicAdd(partial_sums[bin], 1);
#endif
}
#endif

void main() {
  const uint thread = gl_LocalInvocationID.x;
#if MAX_SHARED_BINS
  for (uint bin = thread; bin < args.total_bins; bin += THREADS) partial_sums[bin] = 0;
  barrier();
#endif
  const index_t first = group_index() * (POINTS_PER_THREAD * THREADS);
  const index_t end = min(first + POINTS_PER_THREAD * THREADS, args.count);
  for (index_t point = first + thread; point < end; point += THREADS) {
    index_t bin;
    const bool is_inside = find_bin(point, bin);
#if MAX_SHARED_BINS
    if (is_inside) add_point(point, uint(bin));
#else
    store(numbers, point, is_inside ? int64_t(bin) : -1l);
#endif
  }
#if MAX_SHARED_BINS
  barrier();
  for (uint bin = thread; bin < args.total_bins; bin += THREADS) {
    const uint sum = partial_sums[bin];
#if HAS_WEIGHTS
    if (sum != 0) atomic_add(sums, bin, uintBitsToFloat(sum));
#else
    if (sum != 0) atomic_add(sums, bin, int(sum));
#endif
  }
#endif
}
