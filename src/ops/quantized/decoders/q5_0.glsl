// GGUF's Q5_0: a float16 scale, 32 fifth bits, and 32 nibbles. The bias is 16.
#include "ops/quantized/decoders/shared/fifth_bits.glsl"
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = 16;

struct Pack {
  Bytes header;
  Bytes quants;
  uint at;
};

Pack load_pack(index_t row, index_t k) {
  const index_t block = block_at(row, k);
  const uint at = uint(k) % 16 / RUN * RUN;
  return Pack(load_bytes(block, 6), load_bytes(block + 6 + at, RUN), at);
}

Run decode_run(Pack pack, uint run) {
  const uvec4 header = words_of(pack.header);
  const uint high = (run == 0 ? header.x >> 16 : header.y) >> pack.at;
  return Run(with_fifth_bits(words_of(pack.quants) >> 4 * run, high), decode_float16(header.x), 0);
}

float code_in(uvec4 codes, uint i) { return integer_in_byte(codes, i, 5, 16); }
