// torchao's plain int4: nibbles in two's complement, the first of a byte in its low half. The
// scales and the zeros of its groups lie apart.
#define HAS_OFFSET
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = RUN;

struct Pack {
  uvec4 quants;
  uint scale;
  uint zero;
};

Pack load_pack(index_t row, index_t k) {
  const index_t group = (k >> args.group_shift) * args.weight_rows + row;
  return Pack(load_aligned((row * args.row_length + k) / 2, RUN),
              load_words(group_scales, group, 1).x, load_words(group_zeros, group, 1).x);
}

Run decode_run(Pack pack, uint run) {
  return Run(half_of(pack.quants, run, RUN) ^ 0x88888888u,
             decode_lane(group_scales, uvec4(pack.scale), 0),
             decode_lane(group_zeros, uvec4(pack.zero), 0));
}

float code_in(uvec4 codes, uint i) { return integer_in(codes[i / 8], i % 8 * 4, 4, 8); }
