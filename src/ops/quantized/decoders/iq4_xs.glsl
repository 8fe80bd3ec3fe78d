// GGUF's IQ4_XS: a float16 factor, the high and then the low bits of eight 6-bit scales with a bias
// of 32, and the nibbles of eight blocks of IQ4_NL.
#include "ops/quantized/decoders/shared/iq4_table.glsl"

#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 16;

struct Pack {
  uvec2 header;
  Bytes quants;
  uint eighth;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint eighth = uint(k) % 256 / 32;
  return Pack(load_aligned(block, 8).xy, load_bytes(block + 8 + eighth * 16 + k % 16, RUN), eighth);
}

Run decode_run(Pack pack, uint run) {
  const uint scale =
      pack.header.y >> 4 * pack.eighth & 15 | pack.header.x >> 12 + 2 * pack.eighth & 0x30;
  return Run(pack.quants >> 4 * run, decode_float16(pack.header.x) * integer_in(scale, 0, 6, 32),
             0);
}

float code_in(uvec4 codes, uint i) { return look_up(codes[i / 4], i % 4 * 8); }
