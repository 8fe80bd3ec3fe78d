// dst = result * (gradient - sum(gradient * result)), or for the logarithm
// gradient - exp(result) * sum(gradient). softmax.glsl says how work maps to threads.
#include "ops/normalization/softmax/softmax.glsl"

T results[STEPS][VECTOR_WIDTH];
T gradients[STEPS][VECTOR_WIDTH];

void load_batch(index_t row, index_t first) {
  LOCATE_ROW(result_start, result, row);
  LOCATE_ROW(gradient_start, gradient, row);
  LOAD_BATCH(result, result_start, first, results)
  LOAD_BATCH(gradient, gradient_start, first, gradients)
}

T sum_of_batch(index_t first) {
  T sum = 0;
  EACH_IN_BATCH(step, lane) {
    const T term = gradients[step][lane] * (IS_LOG != 0 ? 1 : results[step][lane]);
    sum += is_in_row(first, step) ? term : 0;
  }
  return sum;
}

void main() {
  const Share share = thread_share();

  T sum = 0;
#if READS_PARTIALS
  EACH_SLICE(slice, share) sum += load(partials, partial_of(share, slice));
  index_t first = last_batch(share);
  load_batch(share.row, first);
#else
  index_t first = share.first;
  for (;; first += batch_spacing()) {
    load_batch(share.row, first);
    sum += sum_of_batch(first);
    if (first + batch_spacing() >= args.row_length) break;
  }
#endif
  sum = sum_in_team(sum);
  if (share.is_spare) return;

#if WRITES_PARTIALS
  if (share.leads) store(partials, partial_of(share, share.slice), sum);
#else
  LOCATE_ROW(dst_start, dst, share.row);
  for (;; first -= batch_spacing()) {
    EACH_IN_BATCH(step, lane) {
      const T y = results[step][lane], dy = gradients[step][lane];
      precise T dx = IS_LOG != 0 ? dy - exponential(y) * sum : y * (dy - sum);
      gradients[step][lane] = dx;
    }
    STORE_BATCH(dst, dst_start, first, gradients)
    if (first == share.first) break;
    load_batch(share.row, first - batch_spacing());
  }
#endif
}
