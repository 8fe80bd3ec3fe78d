// GGUF's Q3_K: 256 third bits, 256 pairs of low bits as in Q2_K, a 6-bit scale for each 16 weights,
// and their float16 factor. Codes have a bias of 4, and scales of 32.
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 32;

struct Pack {
  Bytes high;
  Bytes low;
  Bytes tail;
  uint at;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint at = uint(k) % 256;
  return Pack(load_bytes(block + at % 32, RUN),
              load_bytes(block + 32 + at / 128 * 32 + at % 32, RUN), load_bytes(block + 96, 14),
              at);
}

Run decode_run(Pack pack, uint run) {
  const uvec4 tail = words_of(pack.tail);
  const uint quarter = pack.at / 64;
  const uint scales = (quarter % 2 == 0 ? tail.x : tail.y) >> quarter / 2 * 4 & 0x0F0F0F0Fu |
                      (tail.z >> quarter * 2 & 0x03030303u) << 4;
  const float scale = integer_in(scales >> (pack.at / 16 % 2 + 2 * run) * 8, 0, 6, 32);
  const uint eighth = pack.at / 32 + run;
  const uvec4 codes = words_of(pack.low) >> eighth % 4 * 2 & 0x03030303u |
                      words_of(pack.high) >> eighth << 2 & 0x04040404u;
  return Run(codes, decode_float16(tail.w) * scale, 0);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 3, 4); }
