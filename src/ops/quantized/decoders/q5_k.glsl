// GGUF's Q5_K: Q4_K, with 256 fifth bits before its nibbles. The eight of a byte are 32 apart.
#define HAS_OFFSET
#include "ops/quantized/decoding.glsl"

#include "ops/quantized/decoders/shared/k_header.glsl"

const uint RUN_DISTANCE = 32;

struct Pack {
  uvec4 header;
  Bytes high;
  Bytes low;
  uint quarter;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint quarter = uint(k) % 256 / 64;
  return Pack(load_aligned(block, 16), load_bytes(block + 16 + k % 32, RUN),
              load_bytes(block + 48 + quarter * 32 + k % 32, RUN), quarter);
}

Run decode_run(Pack pack, uint run) {
  const uvec4 codes =
      pack.low >> 4 * run & 0x0F0F0F0Fu | pack.high >> 2 * pack.quarter << 4 - run & 0xF0F0F0F0u;
  return with_k_header(codes, pack.header, pack.quarter, run);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 5, 0); }
