// GGUF's Q4_0: a float16 scale, and 32 nibbles with a bias of 8.
#include "ops/quantized/decoders/shared/nibble_block.glsl"

Run decode_run(Pack pack, uint run) {
  return Run(words_of(pack.quants) >> 4 * run, decode_float16(pack.header), 0);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 4, 8); }
