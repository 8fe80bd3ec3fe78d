// GGUF's Q2_K: a 4-bit scale and minimum for each 16 weights, 256 codes of 2 bits, and the float16
// factors of those scales and minimums. A byte holds four codes that are 32 apart.
#define HAS_OFFSET
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 32;

struct Pack {
  uint scales;
  Bytes quants;
  uint factors;
  uint at;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint at = uint(k) % 256;
  return Pack(load_aligned(block + at / 64 * 4, 4).x,
              load_bytes(block + 16 + at / 128 * 32 + at % 32, RUN), load_aligned(block + 80, 4).x,
              at);
}

Run decode_run(Pack pack, uint run) {
  const uint scales = pack.scales >> (pack.at / 16 % 2 + 2 * run) * 8;
  const vec2 factors = decode_float16_pair(pack.factors);
  return Run(pack.quants >> (pack.at / 32 % 4 + run) * 2, factors.x * integer_in(scales, 0, 4, 0),
             -factors.y * integer_in(scales, 4, 4, 0));
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 2, 0); }
