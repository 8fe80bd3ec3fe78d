// A block of a short header and 32 nibbles. The two of a byte are 16 apart.
#include "ops/quantized/decoding.glsl"

const uint HEADER_BYTES = BLOCK_BYTES - 16;
const uint RUN_DISTANCE = 16;

struct Pack {
  uint header;
  Bytes quants;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  return Pack(load_aligned(block, HEADER_BYTES).x, load_bytes(block + HEADER_BYTES + k % 16, RUN));
}
