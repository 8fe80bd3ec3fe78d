// A segmented reduction. A thread reduces one feature of one segment, in order.
#include "ops/reduction/segments/segment_reduce.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Column column = own_column();
  T result = args.initial;
  for (index_t i = 0; i < column.size; ++i) result = combined(result, element_of(column, i));
#if IS_MEAN
  if (column.size > 0 || args.has_initial == 0) result = math_divide(result, T(column.size));
#endif
  store(dst, thread_index(), result);
}
