// GGUF's Q4_1: a float16 scale and minimum, and 32 nibbles.
#define HAS_OFFSET
#include "ops/quantized/decoders/shared/nibble_block.glsl"

Run decode_run(Pack pack, uint run) {
  const vec2 header = decode_float16_pair(pack.header);
  return Run(words_of(pack.quants) >> 4 * run, header.x, header.y);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 4, 0); }
