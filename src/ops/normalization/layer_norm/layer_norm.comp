// dst = (src - mean) * invstd * weight + bias. layer_norm.glsl says how work maps to threads. The
// variance is taken about the finished mean, so nothing cancels.
#include "ops/normalization/layer_norm/layer_norm.glsl"

void main() {
  const Share share = thread_share();
  LOCATE_ROW(src_start, src, share.row);
  T held[STEPS][VECTOR_WIDTH];
  bool is_loaded = false;

  T mean = 0;
#ifdef means_DTYPE
  EACH_BATCH(first, share) {
    LOAD_BATCH(src, src_start, first, held)
    UNROLLED(step, STEPS) {
      T sum = 0;
      UNROLLED(lane, VECTOR_WIDTH) sum += held[step][lane];
      mean += is_in_row(first, step) ? sum : T(0);
    }
  }
  mean = mean_in_team(mean);
  is_loaded = row_is_held();
#endif

  T squares = 0;
  EACH_BATCH(first, share) {
    if (!is_loaded) LOAD_BATCH(src, src_start, first, held)
    UNROLLED(step, STEPS) {
      T sum = 0;
      UNROLLED(lane, VECTOR_WIDTH) {
        precise T deviation = held[step][lane] - mean;
        sum = fma(deviation, deviation, sum);
      }
      squares += is_in_row(first, step) ? sum : T(0);
    }
  }
  const T invstd = math_rsqrt(mean_in_team(squares) + args.epsilon);
  if (share.is_spare) return;

  if (share.leads) {
#ifdef means_DTYPE
    store_entry(means, share.row, mean);
#endif
    store_entry(invstds, share.row, invstd);
  }

  LOCATE_ROW(dst_start, dst, share.row);
  EACH_BATCH(first, share) {
    if (!row_is_held()) LOAD_BATCH(src, src_start, first, held)
    EACH_IN_BATCH(step, lane) {
      precise T standardised = (held[step][lane] - mean) * invstd;
      held[step][lane] = standardised;
    }
    apply_weights(first, held);
#ifdef bias_DTYPE
    T biases[STEPS][VECTOR_WIDTH];
    LOAD_BATCH(bias, 0, first, biases)
    EACH_IN_BATCH(step, lane) held[step][lane] += biases[step][lane];
#endif
    STORE_BATCH(dst, dst_start, first, held)
  }
}
