// Copies signals from one form to another, without a transform. It may weight their elements, and
// pad them with zeros. A thread writes one element.
#include "ops/fft/signals.glsl"

#if IS_FOLDED
#include "ops/fft/roots.glsl"

T fold_root(uint k) { return root(k); }
#endif

T element(index_t start, uint k) {
  const T mirror = SRC_FORM == FORM_FOLDED ? fetch(start, LENGTH - k) : T(0);
  const T value = decoded(k, fetch(start, k), mirror);
#if IS_WEIGHTED
  return times(value, load(weights, k));
#else
  return value;
#endif
}

void main() {
  index_t outer = thread_index();
  if (outer >= args.count) return;
  const index_t inner = take_remainder(outer, args.inner_size);
  const index_t signal = args.is_interleaved != 0 ? inner : outer;
  const uint k = uint(args.is_interleaved != 0 ? outer : inner);
  const index_t from = src_start(signal), to = dst_start(signal);
  const T value = k < LENGTH ? element(from, k) : T(0);
#if DST_FORM == FORM_FOLDED
  put(to, k, value, k == 0 ? value : element(from, LENGTH - k));
  if (k == 0) put_nyquist(to, value);
#else
  put(to, k, value, T(0));
#endif
}
