// GGUF's Q6_K: 256 low nibbles, 256 pairs of high bits, a signed byte that scales each 16 weights,
// and their float16 factor. The nibbles of a byte are 64 apart, and the pairs 32. The bias is 32.
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 64;

struct Pack {
  Bytes low;
  Bytes high;
  uvec2 scales;
  uint factor;
  uint at;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint at = uint(k) % 256;
  const index_t scales = block + 192 + at / 16;
  return Pack(load_bytes(block + at / 128 * 64 + at % 64, RUN),
              load_bytes(block + 128 + at / 128 * 32 + at % 32, RUN),
              uvec2(load_aligned(scales, 1).x, load_aligned(scales + 4, 1).x),
              load_aligned(block + 208, 2).x, at);
}

Run decode_run(Pack pack, uint run) {
  const uvec4 high = words_of(pack.high) >> pack.at / 32 % 2 * 2;
  const uvec4 codes =
      words_of(pack.low) >> 4 * run & 0x0F0F0F0Fu | high << 4 - 4 * run & 0xF0F0F0F0u;
  const float scale = integer_in((run == 0 ? pack.scales.x : pack.scales.y) ^ 0x80, 0, 8, 128);
  return Run(codes, decode_float16(pack.factor) * scale, 0);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 6, 32); }
