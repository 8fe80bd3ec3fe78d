// Applies each row's Coefficients to its elements. A thread takes one batch of a row (see
// reduce/rows.glsl), so it gets the coefficients once for several accesses.
#include "ops/normalization/norm.glsl"
#include "ops/core/rows/rows.glsl"

// The shader that includes this defines it.
Coefficients coefficients_of(index_t row);

void main() {
  const Share share = thread_share();
  if (share.is_spare) return;

  T values[STEPS][VECTOR_WIDTH];
  LOCATE_ROW(src_start, src, share.row);
  LOAD_BATCH(src, src_start, share.first, values)
#ifdef gradient_DTYPE
  T gradients[STEPS][VECTOR_WIDTH];
  LOCATE_ROW(gradient_start, gradient, share.row);
  LOAD_BATCH(gradient, gradient_start, share.first, gradients)
#endif

  UNROLLED(row, ACROSS) {
    const Coefficients by = coefficients_of(share.row + row);
    UNROLLED(step, STEPS) {
      UNROLLED(lane, ALONG) {
        precise T result = fma(values[step][row + lane] - by.centre, by.scale, by.shift);
#ifdef gradient_DTYPE
        result = fma(gradients[step][row + lane], by.gain, result);
#endif
        values[step][row + lane] = result;
      }
    }
  }

  LOCATE_ROW(dst_start, dst, share.row);
  STORE_BATCH(dst, dst_start, share.first, values)
}
