// GGUF's IQ4_NL: a float16 scale, and 32 nibbles that index a table.
#include "ops/quantized/decoders/shared/iq4_table.glsl"

#include "ops/quantized/decoders/shared/nibble_block.glsl"

Run decode_run(Pack pack, uint run) {
  return Run(words_of(pack.quants) >> 4 * run, decode_float16(pack.header), 0);
}

float code_in(uvec4 codes, uint i) { return look_up(codes[i / 4], i % 4 * 8); }
