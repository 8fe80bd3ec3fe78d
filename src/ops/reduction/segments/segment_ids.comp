// A thread checks one segment, and finds the segment of one element by bisection.
#include "ops/reduction/segments/bounds.glsl"

void main() {
  const index_t i = thread_index();
  index_t begin, end;
  if (i + 1 < args.bound_count) find_segment(i, begin, end);
  if (i >= args.elements) return;

  index_t passed = 0;
  for (index_t ahead = args.bound_count; passed < ahead;) {
    const index_t middle = passed + (ahead - passed) / 2;
    if (bound_at(middle) <= int64_t(i)) {
      passed = middle + 1;
    } else {
      ahead = middle;
    }
  }
  const bool is_inside = passed > 0 && passed < args.bound_count;
  if (!is_inside && args.must_cover != 0) {
    report(bound_at(max(passed, index_t(1)) - 1), int64_t(args.elements));
  }
  store(dst, i * args.dst_stride, is_inside ? int64_t(passed) - 1 : -1l);
}
