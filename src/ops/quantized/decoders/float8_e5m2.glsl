// float8 with five bits of exponent, which is the high byte of a float16.
#include "ops/quantized/decoding.glsl"

float byte_in(uint word, uint i) {
  return decode_float16_pair(word << 8 - i % 2 * 8 & 0xFF00FF00u)[i / 2];
}

#include "ops/quantized/decoders/shared/byte_rows.glsl"
