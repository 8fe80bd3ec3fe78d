// MXFP4, as GGUF stores it: an E8M0 exponent, and 32 E2M1 floats. Their table is doubled, so that
// the largest exponent has a finite scale.
#define CODE_TABLE {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
#include "ops/quantized/decoders/shared/nibble_block.glsl"

Run decode_run(Pack pack, uint run) {
  const uint scale = pack.header < 2 ? 0x200000u << pack.header : pack.header - 1 << 23;
  return Run(words_of(pack.quants) >> 4 * run, uintBitsToFloat(scale), 0);
}

float code_in(uvec4 codes, uint i) { return look_up(codes[i / 4], i % 4 * 8); }
