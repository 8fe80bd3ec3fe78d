// searchsorted, bucketize and isin. A thread looks one value up in its row, by binary or linear
// search. SEARCH_FUNCTION names the function below that does it.
#include "ops/core/loop_nest.glsl"

index_t row_start;
index_t order_start;

T element(index_t position) {
#if HAS_ORDER
  position = index_t(load(order, order_start + position * args.order_stride));
#endif
  return ROUNDED(COMPUTE_DTYPE, load(sequences, row_start + position * args.sequences_stride));
}

// Declares `found`: the first position whose element, named `y`, does not meet the condition.
#define BINARY_SEARCH(found, condition)               \
  index_t found = 0;                                  \
  for (index_t end = args.row_length; found < end;) { \
    const index_t middle = found + (end - found) / 2; \
    const T y = element(middle);                      \
    if (condition) {                                  \
      found = middle + 1;                             \
    } else {                                          \
      end = middle;                                   \
    }                                                 \
  }

// As in PyTorch, a NaN on either side sends the search to the right.
index_t insertion_point(T x, bool is_right) {
  BINARY_SEARCH(found, !(y > x || (y == x && !is_right)));
  return found;
}

uint is_among(T x, bool inverts) {
  bool is_found = false;
  for (index_t position = 0; position < args.row_length; ++position) {
    if (element(position) == x) is_found = true;
  }
  return uint(is_found != inverts);
}

uint is_among_sorted(T x, bool inverts) {
  BINARY_SEARCH(found, y < x);
  return uint((found < args.row_length && element(found) == x) != inverts);
}

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(dst_offset, coordinates, args.dst_strides);
  LOCATE(src_offset, coordinates, args.src_strides);
  LOCATE(sequences_offset, coordinates, args.sequences_strides);
  row_start = sequences_offset;
#if HAS_ORDER
  LOCATE(order_offset, coordinates, args.order_strides);
  order_start = order_offset;
#endif
  const T x = ROUNDED(COMPUTE_DTYPE, load(src, src_offset));
  store(dst, dst_offset, SEARCH_FUNCTION(x, args.option != 0));
}
