// The affine pass of a normalisation, which scales and shifts each row by its Coefficients. A
// thread takes one thread tile (see rows.h), so it gets the coefficients once for several accesses.
#include "ops/normalization/norm.glsl"
#include "ops/core/row_mapping/rows.glsl"

// The shader that includes this defines it.
Coefficients coefficients_of(index_t row);

void main() {
  const ThreadWork work = thread_work();
  if (work.is_padding) return;

  T values[STEPS][VECTOR_WIDTH];
  LOCATE_ROW(src_start, src, work.row);
  LOAD_TILE(src, src_start, work.first, values)
#ifdef gradient_DTYPE
  T gradients[STEPS][VECTOR_WIDTH];
  LOCATE_ROW(gradient_start, gradient, work.row);
  LOAD_TILE(gradient, gradient_start, work.first, gradients)
#endif

  UNROLLED(row, VECTOR_ROWS) {
    const Coefficients affine = coefficients_of(work.row + row);
    UNROLLED(step, STEPS) {
      UNROLLED(lane, VECTOR_COLUMNS) {
        precise T result =
            fma(values[step][row + lane] - affine.centre, affine.scale, affine.shift);
#ifdef gradient_DTYPE
        result = fma(gradients[step][row + lane], affine.gradient_scale, result);
#endif
        values[step][row + lane] = result;
      }
    }
  }

  LOCATE_ROW(dst_start, dst, work.row);
  STORE_TILE(dst, dst_start, work.first, values)
}
