// int4 as CUDA packs it for its matrix units, in tiles of 8 rows by 128. A row has four vectors of
// a tile. Word j of vector v holds weights 32j + 8c + 2v + e, in nibble c + 4e.
#include "ops/quantized/decoders/shared/scales_and_zeros.glsl"

struct Pack {
  uvec4 quants;
  uvec2 group;
  uint first_bit;
};

Pack load_pack(index_t row, index_t k) {
  const index_t first = block_at(row / 8, k) * 8 + row % 8 * 64 + k % 128 / 32 * 4;
  uvec4 quants;
  UNROLLED(vector, 4) quants[vector] = load_aligned(first + 16 * vector, 4).x;
  return Pack(quants, load_group(row, k), uint(k) % 32 / (2 * RUN) * RUN);
}

Run decode_run(Pack pack, uint run) {
  return with_group(pack.quants >> pack.first_bit + run * RUN / 2, pack.group);
}

float code_in(uvec4 codes, uint i) {
  return integer_in(codes[i % 8 / 2], i / 8 * 4 + i % 2 * 16, 4, 8);
}
