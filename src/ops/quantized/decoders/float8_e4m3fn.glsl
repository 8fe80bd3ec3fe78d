// float8 with four bits of exponent. Its fields go into those of a float16, whose bias is 8 more.
#include "ops/quantized/decoding.glsl"

float byte_in(uint word, uint i) {
  // Only NaN's magnitude carries into the top bit, which makes it a NaN of float16.
  const uint magnitudes = word & 0x7F7F7F7Fu;
  const uint fields = magnitudes | magnitudes + 0x01010101u & 0x80808080u;
  const uint pair = i % 2 == 0 ? fields << 7 & 0x7F807F80u | word << 8 & 0x80008000u
                               : fields >> 1 & 0x7F807F80u | word & 0x80008000u;
  return decode_float16_pair(pair)[i / 2] * 256;
}

#include "ops/quantized/decoders/shared/byte_rows.glsl"
