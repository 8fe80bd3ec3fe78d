// Expands bounds into a segment id for each element. A thread validates one segment, and finds the
// segment of one element by binary search.
#include "ops/reduction/segments/bounds.glsl"

void main() {
  const index_t i = thread_index();
  index_t begin, end;
  if (i + 1 < args.bound_count) find_segment(i, begin, end);
  if (i >= args.elements) return;

  index_t low = 0;
  for (index_t high = args.bound_count; low < high;) {
    const index_t middle = low + (high - low) / 2;
    if (bound_at(middle) <= int64_t(i)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const bool is_inside = low > 0 && low < args.bound_count;
  if (!is_inside && args.must_cover != 0) {
    report(bound_at(max(low, index_t(1)) - 1), int64_t(args.elements));
  }
  store(dst, i * args.dst_stride, is_inside ? int64_t(low) - 1 : -1l);
}
