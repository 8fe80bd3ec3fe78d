// GGUF's IQ4_NL: a float16 scale, and 32 nibbles that index a table.
#include "ops/quantized/decoders/shared/iq4_table.glsl"

#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 16;

struct Pack {
  uint header;
  Bytes quants;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  return Pack(load_aligned(block, 2).x, load_bytes(block + 2 + k % 16, RUN));
}

Run decode_run(Pack pack, uint run) {
  return Run(words_of(pack.quants) >> 4 * run, decode_float16(pack.header), 0);
}

float code_in(uvec4 codes, uint i) { return look_up(codes[i / 4], i % 4 * 8); }
