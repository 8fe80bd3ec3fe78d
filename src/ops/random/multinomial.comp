// Multinomial sampling with replacement, by inverse transform. A thread turns one uniform number
// into a category, by binary search in its row of `cdf`, the unnormalised prefix sums of the
// weights.
void main() {
  if (thread_index() >= args.count) return;
  index_t row = thread_index();
  const index_t column = take_remainder(row, args.samples);
  const index_t first = row * args.categories;
  const VALUE(cdf) target = load(uniforms, thread_index()) * load(cdf, first + args.categories - 1);

  index_t found = 0;
  for (index_t last = args.categories - 1; found < last;) {
    const index_t middle = (found + last) / 2;
    if (load(cdf, first + middle) <= target) {
      found = middle + 1;
    } else {
      last = middle;
    }
  }
  // Rounding can make a parallel prefix sum rise at a weight of zero, which must never be chosen.
  const index_t weights_start = row * args.weights_strides[0];
  while (found > 0 && load(weights, weights_start + found * args.weights_strides[1]) == 0) --found;
  store(dst, row * args.dst_strides[0] + column * args.dst_strides[1], found);
}
