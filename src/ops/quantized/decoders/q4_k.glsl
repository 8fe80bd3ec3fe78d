// GGUF's Q4_K: a header, and 256 nibbles. The two of a byte are 32 apart.
#define HAS_OFFSET
#include "ops/quantized/decoding.glsl"

#include "ops/quantized/decoders/shared/k_header.glsl"

const uint RUN_DISTANCE = 32;

struct Pack {
  uvec4 header;
  Bytes quants;
  uint quarter;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint quarter = uint(k) % 256 / 64;
  return Pack(load_aligned(block, 16), load_bytes(block + 16 + quarter * 32 + k % 32, RUN),
              quarter);
}

Run decode_run(Pack pack, uint run) {
  return with_k_header(pack.quants >> 4 * run, pack.header, pack.quarter, run);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 4, 0); }
