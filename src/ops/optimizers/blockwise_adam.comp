// A step of Adam. A team keeps a block's new moments in registers until it knows their absmax, and
// then quantizes them.
#include "ops/blockwise/blocks.glsl"

#if IS_QUANTIZED
DEFINE_TABLE(table1, 256)
DEFINE_TABLE(table2, 256)
#endif

void main() {
  const ThreadWork work = thread_work();
  const index_t first = work.row * args.row_length + work.first;
  const index_t end = work.is_padding ? 0 : args.count;
#if IS_QUANTIZED
  stage_table1();
  stage_table2();
  const vec2 old_absmax = vec2(load(absmax1, work.row), load(absmax2, work.row));
#endif

  vec2 moments[STEPS];
  vec2 largest = vec2(0);
  UNROLLED(step, STEPS) {
    const index_t i = first + step * step_length();
    if (i >= end) continue;
#if IS_QUANTIZED
    vec2 m = vec2(table1_values[load(moment1, i)], table2_values[load(moment2, i)]) * old_absmax;
#else
    vec2 m = vec2(load(moment1, i), load(moment2, i));
#endif
    const float g = load(gradient, i) * args.gradient_scale;
    m.x = args.beta1 * m.x + args.one_minus_beta1 * g;
    m.y = args.beta2 * m.y + args.one_minus_beta2 * g * g;
    const float denominator = math_sqrt(m.y) * args.rsqrt_bias_correction2 + args.epsilon;
    const float change = math_divide(args.step_size * m.x, denominator);
    store(parameter, i, load(parameter, i) * args.decay - change);
    moments[step] = m;
    largest = vec2(math_maximum(largest.x, abs(m.x)), math_maximum(largest.y, m.y));
  }

#if IS_QUANTIZED
  largest.x = max_in_team(largest.x);
  largest.y = max_in_team(largest.y);
  if (work.is_leader && !work.is_padding) {
    store(absmax1, work.row, largest.x);
    store(absmax2, work.row, largest.y);
  }
  const vec2 inverse = vec2(inverse_of_absmax(largest.x), inverse_of_absmax(largest.y));
#endif
  UNROLLED(step, STEPS) {
    const index_t i = first + step * step_length();
    if (i >= end) continue;
#if IS_QUANTIZED
    store(moment1, i, nearest_table1(moments[step].x * inverse.x));
    store(moment2, i, nearest_table2(moments[step].y * inverse.y));
#else
    store(moment1, i, moments[step].x);
    store(moment2, i, moments[step].y);
#endif
  }
}
