// LLM.int8's vector-wise quantization. A team passes over its row twice.
#include "ops/blockwise/blocks.glsl"

// bitsandbytes casts to float16 first, which decides the values on a boundary.
bool is_outlier(float x) { return args.threshold > 0 && abs(round_float16(x)) >= args.threshold; }

void main() {
  const ThreadWork work = thread_work();
  const index_t start = work.row * args.row_length;

  float largest = 0;
  for (index_t column = work.first; column < args.row_length; column += step_length()) {
    const float x = load(src, start + column);
    if (!is_outlier(x)) largest = math_maximum(largest, abs(x));
  }
  largest = round_float16(max_in_team(largest));
  if (work.is_padding) return;
#if !DEQUANTIZES
  if (work.is_leader) store(absmax, work.row, largest);
#endif

  precise float inverse = inverse_of_absmax(largest) * 127;
  for (index_t column = work.first; column < args.row_length; column += step_length()) {
    const float x = load(src, start + column);
    const float code = math_round(round_float16(x) * inverse);
    const bool is_apart = is_outlier(load(column_peaks, column));
#if DEQUANTIZES
    precise float rounded = code * (largest * (1.0 / 127));
    store(dst, start + column, is_apart ? x : rounded);
#else
    store(dst, start + column, is_apart || isnan(code) ? 0 : code);
#endif
  }
}
