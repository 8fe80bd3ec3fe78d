// The gradient of a segmented reduction. A thread writes it for one feature of one segment. The
// host has zeroed the elements that are in no segment.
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
  T result_gradient = load(gradient, thread_index());
#if IS_MEAN
  result_gradient = math_divide(result_gradient, T(column.size));
#elif COMBINE == MAXIMUM || COMBINE == MINIMUM
  uint ties = 0;
  for (index_t i = 0; i < column.size; ++i) ties += uint(is_extreme(element_of(column, i), result));
  // PyTorch shares out only a positive gradient.
  if (result_gradient > 0) result_gradient = math_divide(result_gradient, T(ties));
#endif

  for (index_t i = 0; i < column.size; ++i) {
#if COMBINE == SUM
    const T element_gradient = result_gradient;
#elif COMBINE == PRODUCT
    const T element = element_of(column, i);
    const T element_gradient = element == 0 || isnan(element)
                                   ? result_gradient * product_without(column, i)
                                   : math_divide(result_gradient * result, element);
#else
    const T element_gradient = is_extreme(element_of(column, i), result) ? result_gradient : T(0);
#endif
    store(dst, offset_in(column, i), element_gradient);
  }
}
