// embedding_bag: a gather fused with a segmented reduction. A thread reduces one feature of the
// rows of one bag, in order.
#include "ops/core/math/math.glsl"
#include "ops/reduction/segments/bounds.glsl"

void main() {
  if (thread_index() >= args.count) return;
  index_t bag = thread_index();
  const index_t feature = take_remainder(bag, args.features);
  index_t begin, end;
  find_segment(bag, begin, end);

  T result = T(0);
  int64_t max_index = -1;
  index_t size = 0;
  for (index_t entry = begin; entry < end; ++entry) {
    const int64_t row = int64_t(load(rows, entry * args.row_stride));
    if (!check_index(row, args.table_rows) || uint64_t(row) == args.padding) continue;
    const T value =
        load(table, index_t(row) * args.table_strides[0] + feature * args.table_strides[1]);
#if IS_MAXIMUM
    if (size == 0 || value > result) {
      result = value;
      max_index = row;
    }
#elif HAS_SAMPLE_WEIGHTS
    result += value * load(sample_weights, entry * args.sample_weight_stride);
#else
    result += value;
#endif
    ++size;
  }

  store(dst, thread_index(), args.is_mean != 0 && size > 0 ? math_divide(result, T(size)) : result);
  if (feature == 0) store(sizes, bag, size);
#if IS_MAXIMUM
  store(max_indices, thread_index(), max_index);
#endif
}
