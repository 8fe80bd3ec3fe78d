// dst = (g - mean(g) - z * mean(g * z)) * invstd, where g is the gradient times the weight and z
// the standardised src. layer_norm.glsl says how work maps to threads.
#include "ops/normalization/layer_norm/layer_norm.glsl"

T g[STEPS][VECTOR_WIDTH];
T z[STEPS][VECTOR_WIDTH];

void load_batch(index_t row, index_t first, T mean, T invstd) {
  LOCATE_ROW(src_start, src, row);
  LOCATE_ROW(gradient_start, gradient, row);
  LOAD_BATCH(src, src_start, first, z)
  LOAD_BATCH(gradient, gradient_start, first, g)
  apply_weights(first, g);
  EACH_IN_BATCH(step, lane) {
    precise T standardised = (z[step][lane] - mean) * invstd;
    z[step][lane] = standardised;
  }
}

void main() {
  const Share share = thread_share();
  const T invstd = load_entry(invstds, share.row);
#ifdef means_DTYPE
  const T mean = load_entry(means, share.row);
#else
  const T mean = 0;
#endif

  T plain = 0, weighted = 0;
  EACH_BATCH(first, share) {
    load_batch(share.row, first, mean, invstd);
    UNROLLED(step, STEPS) {
      T run_plain = 0, run_weighted = 0;
      UNROLLED(lane, VECTOR_WIDTH) {
        run_plain += g[step][lane];
        run_weighted = fma(g[step][lane], z[step][lane], run_weighted);
      }
      plain += is_in_row(first, step) ? run_plain : T(0);
      weighted += is_in_row(first, step) ? run_weighted : T(0);
    }
  }
  weighted = mean_in_team(weighted);
#ifdef means_DTYPE
  plain = mean_in_team(plain);
#else
  plain = 0;
#endif
  if (share.is_spare) return;

  LOCATE_ROW(dst_start, dst, share.row);
  EACH_BATCH(first, share) {
    if (!row_is_held()) load_batch(share.row, first, mean, invstd);
    EACH_IN_BATCH(step, lane) {
      g[step][lane] = (g[step][lane] - plain - z[step][lane] * weighted) * invstd;
    }
    STORE_BATCH(dst, dst_start, first, g)
  }
}
