// int4 in plain rows, the first nibble of a byte in its high half.
#include "ops/quantized/decoders/shared/scales_and_zeros.glsl"

struct Pack {
  uvec4 quants;
  uvec2 group;
};

Pack load_pack(index_t row, index_t k) {
  return Pack(load_aligned((row * args.row_length + k) / 2, RUN), load_group(row, k));
}

Run decode_run(Pack pack, uint run) {
  return with_group(half_of(pack.quants, run, RUN), pack.group);
}

float code_in(uvec4 codes, uint i) { return integer_in(codes[i / 8], (i % 8 ^ 1) * 4, 4, 8); }

#ifdef DEQUANTIZES_PAIRS
// Dequantizes weights `lane` and `lane + 4` of a word, by integer_in's trick on two float16 at
// once.
f16vec2 weight_pair_in(Pack pack, uint word, uint lane) {
  const bool is_high = lane % 2 == 0;
  const uint bits = pack.quants[word] >> lane / 2 * 8 & (is_high ? 0x00F000F0u : 0x000F000Fu);
  const uint PAIR_OF_64 = 0x54005400u, PAIR_OF_1024 = 0x64006400u;
  const uint powers = uint(args.zero) + (is_high ? PAIR_OF_64 : PAIR_OF_1024);
  precise f16vec2 whole = unpackFloat2x16(powers | bits) - f16vec2(is_high ? 64 + 8 : 1024 + 8);
  const f16vec2 scale_and_zero = unpackFloat2x16(pack.group.x);
  return fma(whole, scale_and_zero.xx, scale_and_zero.yy);
}
#endif
