// Updates a channel's running extremes, and chooses its scale and zero point. A thread takes one
// channel. The CPU chooses in float64, so the two steps where that shows carry their residuals.
#include "ops/core/math/math.glsl"

const float SCALE_OF_NO_RANGE = 0.1;
const float SMALLEST_SCALE = 6.1e-5;               // about float16's smallest normal number
const float SMALLEST_INVERTIBLE = 1.17549435e-38;  // and float32's

precise float moved(float running, float seen) {
  return isinf(running) ? seen : running + args.averaging_constant * (seen - running);
}

// (high - low) / steps, rounded once. `low` is not positive, and `high` not negative.
precise float step_between(float low, float high, float steps) {
  const float span = high - low;
  const float lost = min(high, -low) - (span - max(high, -low));
  const float estimate = math_divide(span, steps);
  return estimate + (math_residual(span, estimate, steps) + lost) / steps;
}

// The integer nearest to level - value / scale. A range about 0 makes that a near-tie.
precise float zero_point_from(float level, float value, float scale) {
  const float below = floor(math_divide(-value, scale));
  const float excess = math_residual(-value, below + 0.5, scale);
  return roundEven(level + below + (excess > 0 ? 1 : excess < 0 ? 0 : 0.5));
}

precise vec2 choose_scale_and_zero_point(float low, float high) {
  const float steps = args.quant_max - args.quant_min;
  const bool is_centered = IS_SYMMETRIC != 0 && low < 0 && high > 0;
  if (is_centered) {
    const float above = floor(0.5 * steps), below = above + 1;
    const float widest = max(math_divide(-low, below), math_divide(high, above));
    low = widest * -below;
    high = widest * above;
  }
  low = math_minimum(low, 0.0);
  high = math_maximum(high, 0.0);

  float scale = step_between(low, high, steps);
  if (scale < SMALLEST_INVERTIBLE) scale = SCALE_OF_NO_RANGE;
  if (scale < SMALLEST_SCALE) {
    const float growth = math_divide(SMALLEST_SCALE, scale);
    const vec2 one_sided = vec2(low < 0 ? -1 : 0, high > 0 ? 1 : 0) * (SMALLEST_SCALE * steps);
    const vec2 widened = low < 0 && high > 0 ? vec2(low, high) * growth : one_sided;
    low = widened.x;
    high = widened.y;
    scale = SMALLEST_SCALE;
  }
  if (is_centered) return vec2(scale, roundEven(0.5 * (args.quant_min + args.quant_max)));

  // The end with the smaller terms has the smaller error.
  const bool starts_low = abs(args.quant_min) - low / scale < abs(args.quant_max) + high / scale;
  const float zero_point = starts_low ? zero_point_from(args.quant_min, low, scale)
                                      : zero_point_from(args.quant_max, high, scale);
  return vec2(scale,
              zero_point > args.quant_min ? min(zero_point, args.quant_max) : args.quant_min);
}

void main() {
  const index_t channel = thread_index();
  if (channel >= args.count) return;
  float low = float(load(running_min, channel * args.strides[0]));
  float high = float(load(running_max, channel * args.strides[1]));
  if (load(observes, 0) != 0) {
    low = moved(low, load(seen_min, channel));
    high = moved(high, load(seen_max, channel));
    store(running_min, channel * args.strides[0], low);
    store(running_max, channel * args.strides[1], high);
  }
  if (load(quantizes, 0) == 0) return;
  const vec2 chosen = choose_scale_and_zero_point(low, high);
  store(scales, channel * args.strides[2], chosen.x);
  store(zero_points, channel * args.strides[3], chosen.y);
}
