// The multiply-add of gemm_fma.comp. Shared memory holds Items: single elements, widened to T, or
// words of narrow elements that are neighbours along K. Multiplying two Items takes PASSES.

// These must match FmaArithmetic in config.h.
#define WIDENED 0
#define MIXED 1
#define DOT 2
#define FLOAT16_SUMS 3
#define INT8_DOT 4

#if ARITHMETIC == WIDENED
#define K_PER_ITEM 1
#define Item4 T4
#else
#define K_PER_ITEM (4 / a_BYTES)
#define Item4 uvec4
#endif

const uint PASSES = ARITHMETIC == MIXED ? 2 : 1;

#if ARITHMETIC == WIDENED
#define Sum T

void multiply_add(T a, T b, uint pass, inout T sum) { sum += a * b; }
#elif ARITHMETIC == MIXED
#define Sum float

void multiply_add(uint a_pair, uint b_pair, uint pass, inout float sum) {
  sum += decode_lane(a, uvec4(a_pair), pass) * decode_lane(a, uvec4(b_pair), pass);
}
#elif ARITHMETIC == DOT
#include "ops/gemm/kernels/float16_dot.glsl"
#define Sum float

void multiply_add(uint a, uint b, uint pass, inout float sum) {
  sum = dot_add(unpackFloat2x16(a), unpackFloat2x16(b), sum);
}
#elif ARITHMETIC == INT8_DOT
#include "ops/gemm/kernels/int8_dot.glsl"
#define Sum int

void multiply_add(uint a, uint b, uint pass, inout int sum) { sum += int8_dot(a, b); }
#else
// The even k and the odd k have a sum each.
#define Sum f16vec2

void multiply_add(uint a, uint b, uint pass, inout f16vec2 sum) {
  sum = fma(unpackFloat2x16(a), unpackFloat2x16(b), sum);
}
#endif
