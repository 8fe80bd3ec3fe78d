// GGUF's Q5_1: a float16 scale and minimum, 32 fifth bits, and 32 nibbles.
#define HAS_OFFSET
#include "ops/quantized/decoders/shared/fifth_bits.glsl"
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 16;

struct Pack {
  uvec2 header;
  Bytes quants;
  uint at;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint at = uint(k) % 16 / RUN * RUN;
  return Pack(load_aligned(block, 8).xy, load_bytes(block + 8 + at, RUN), at);
}

Run decode_run(Pack pack, uint run) {
  const vec2 factors = decode_float16_pair(pack.header.x);
  const uint high = pack.header.y >> 16 * run + pack.at;
  return Run(with_fifth_bits(pack.quants >> 4 * run, high), factors.x, factors.y);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 5, 0); }
