// Standard random variables, from words of random bits.
#ifndef VARIATES_GLSL
#define VARIATES_GLSL
#include "ops/math/math.glsl"

const float HALF_TURN = 3.14159265359;
const float WORD_VALUES = 4294967296.0;

// In (0, 1]. Near zero it uses all 32 bits, which lets normal tails reach 6.7 deviations.
float above_zero(uint word) { return (float(word) + 0.5) * (1 / WORD_VALUES); }

// In (-1/2, 1/2).
float centred(uint word) { return (float(int(word) >> 8) + 0.5) * (1.0 / (1u << 24)); }

// Never zero, and as fine at either end as 32 bits allow.
float unit_exponential(uint word) {
  return int(word) < 0 ? -math_log1p(-above_zero(~word)) : -math_log(above_zero(word));
}

// Two independent ones, by the Box-Muller transform.
vec2 unit_normals(uint radius_word, uint angle_word) {
  const float radius = math_sqrt(-2 * math_log(above_zero(radius_word)));
  const float angle = 2 * HALF_TURN * centred(angle_word);
  return radius * vec2(math_cos(angle), math_sin(angle));
}

#endif
