// dst = (src - mean) * invstd * weight + bias. A channel is a row (see reduce/rows.glsl), of which
// a thread takes one batch, so it works out each channel's coefficients once for several accesses.
#include "ops/norm/batch_norm.glsl"
#include "ops/reduce/rows.glsl"

struct Coefficients {
  T centre;
  T scale;
  T shift;
};

Coefficients coefficients_of(index_t channel) {
  Coefficients result =
      Coefficients(load_channel(mean, channel), invstd_of(load_channel(variance, channel)), 0);
#ifdef weight_DTYPE
  result.scale *= load_channel(weight, channel);
#endif
#ifdef bias_DTYPE
  result.shift = load_channel(bias, channel);
#endif
  return result;
}

void main() {
  const Share share = thread_share();
  if (share.is_spare) return;
  LOCATE_ROW(src_start, src, share.row);
  LOCATE_ROW(dst_start, dst, share.row);

  T values[STEPS][RUN];
  UNROLLED(step, STEPS) {
    LOCATE_IN_ROW(offset, src, within_row(share.first + step * step_length()));
    load_run(src, src_start + offset, values[step]);
  }

  UNROLLED(row, ACROSS) {
    const Coefficients by = coefficients_of(share.row + row);
    UNROLLED(step, STEPS)
      UNROLLED(lane, ALONG) {
        precise T result = fma(values[step][row + lane] - by.centre, by.scale, by.shift);
        values[step][row + lane] = result;
      }
  }

  UNROLLED(step, STEPS) {
    const index_t position = share.first + step * step_length();
    LOCATE_IN_ROW(offset, dst, position);
    if (position < args.row_length) store_run(dst, dst_start + offset, values[step]);
  }
}
