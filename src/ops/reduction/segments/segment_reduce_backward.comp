// A thread writes the gradients of one feature of one segment. The rest are already zero.
#include "ops/reduction/segments/segment_reduce.glsl"

T product_without(Column column, index_t left_out) {
  T product = args.initial;
  for (index_t i = 0; i < column.size; ++i) {
    if (i != left_out) product *= element_of(column, i);
  }
  return product;
}

bool is_extreme(T element, T result) { return isnan(element) || element == result; }

void main() {
  if (thread_index() >= args.count) return;
  const Column column = own_column();
  const T result = load(results, thread_index());
  T slope = load(gradient, thread_index());
#if IS_MEAN
  slope = math_divide(slope, T(column.size));
#elif COMBINE == MAXIMUM || COMBINE == MINIMUM
  uint ties = 0;
  for (index_t i = 0; i < column.size; ++i) ties += uint(is_extreme(element_of(column, i), result));
  // PyTorch shares out only a positive gradient.
  if (slope > 0) slope = math_divide(slope, T(ties));
#endif

  for (index_t i = 0; i < column.size; ++i) {
#if COMBINE == SUM
    const T share = slope;
#elif COMBINE == PRODUCT
    const T element = element_of(column, i);
    const T share = element == 0 || isnan(element) ? slope * product_without(column, i)
                                                   : math_divide(slope * result, element);
#else
    const T share = is_extreme(element_of(column, i), result) ? slope : T(0);
#endif
    store(dst, offset_in(column, i), share);
  }
}
