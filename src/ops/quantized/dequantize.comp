// Expands rows of a quantized weight: all in order, or those that `indices` names. A thread writes
// one run.
#include "ops/quantized/weights.glsl"

void main() {
  prepare_decoder();
  index_t dst_row = thread_index();
  if (dst_row >= args.runs) return;
  const index_t k = take_remainder(dst_row, args.runs_in_row) * RUN;
#ifdef indices_DTYPE
  const int64_t index = load(indices, dst_row * args.index_stride);
  const bool is_valid = check_index(index, args.rows);
  const index_t row = is_valid ? index_t(index) : 0;
#else
  const bool is_valid = true;
  const index_t row = dst_row;
#endif
  const Run run = decode_run(load_pack_holding(row, k), run_holding(k));
  float weights[RUN];
  UNROLLED(i, RUN) weights[i] = is_valid ? weight_in(run, i) : 0;
  const index_t first = dst_row * args.row_length + k;
#if IS_RAGGED
  UNROLLED(i, RUN) {
    if (k + i < args.row_length) store(dst, first + i, weights[i]);
  }
#else
  store_vector(dst, first, weights);
#endif
}
