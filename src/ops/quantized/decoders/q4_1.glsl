// GGUF's Q4_1: a float16 scale and minimum, and 32 nibbles.
#define HAS_OFFSET
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 16;

struct Pack {
  uint header;
  Bytes quants;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  return Pack(load_aligned(block, 4).x, load_bytes(block + 4 + k % 16, RUN));
}

Run decode_run(Pack pack, uint run) {
  const vec2 header = decode_float16_pair(pack.header);
  return Run(words_of(pack.quants) >> 4 * run, header.x, header.y);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 4, 0); }
