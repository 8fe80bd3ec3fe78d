// GGUF's Q8_0: a float16 scale, and 32 signed bytes.
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = RUN;

struct Pack {
  uint scale;
  Bytes quants;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  return Pack(load_aligned(block, 2).x, load_bytes(block + 2 + k % 32, 16));
}

Run decode_run(Pack pack, uint run) {
  return Run(half_of(words_of(pack.quants), run, 16) ^ 0x80808080u, decode_float16(pack.scale), 0);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 8, 128); }
