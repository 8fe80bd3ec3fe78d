// Dequantizes int4 or int8 weights (WEIGHT_BITS) from the buffer b. See Quantization in gemm.h.
const uint WEIGHTS_IN_WORD = 32 / WEIGHT_BITS;

// Returns a lane's integer, from -8 to 7 or from -128 to 127. This is the magic-number conversion:
// the bits become the mantissa of a power of two, which is then subtracted. An int-to-float
// instruction is much slower. The power comes from an argument, since only one constant fits the
// instruction that masks and inserts.
float weight_in(uvec4 words, uint lane) {
  const uint word = words[lane / WEIGHTS_IN_WORD] ^ (WEIGHT_BITS == 8 ? 0x80808080u : 0);
  const uint bit = (WEIGHT_BITS == 4 ? lane ^ 1 : lane) % WEIGHTS_IN_WORD * WEIGHT_BITS;
  const uint bits = word >> bit / 16 * 16 & (1u << WEIGHT_BITS) - 1 << bit % 16;
  const uint power = uint(args.bits_of_one) + (23 - bit % 16 << 23);
  precise float weight =
      uintBitsToFloat(power | bits) - (uintBitsToFloat(power) + (1 << WEIGHT_BITS - 1));
  return weight;
}

// Loads `count` packed weights, from element k of the weight row that begins at `start`.
uvec4 load_weights(index_t start, index_t k, uint count) {
  return load_words(b, start + k / (8 / WEIGHT_BITS), count * WEIGHT_BITS / 8);
}

#if WEIGHT_BITS == 4
// Loads the bits of the scale and the zero for element k of an output column's weights.
uvec2 load_group(index_t column, index_t k) {
  return load_words(groups, ((k >> args.group_shift) * args.n + column) * 2, 2).xy;
}

float scale_in(uvec2 group) { return decode_lane(groups, group.xyxy, 0); }
float zero_in(uvec2 group) { return decode_lane(groups, group.xyxy, 1); }

#ifdef DEQUANTIZES_PAIRS
// Dequantizes weights `lane` and `lane + 4` of a word, by weight_in's trick on two float16 at once.
f16vec2 weight_pair_in(uint word, uint lane, uvec2 group) {
  const bool is_high = lane % 2 == 0;
  const uint bits = word >> lane / 2 * 8 & (is_high ? 0x00F000F0u : 0x000F000Fu);
  const uint PAIR_OF_64 = 0x54005400u, PAIR_OF_1024 = 0x64006400u, BITS_OF_ONE = 0x3F800000u;
  const uint powers =
      uint(args.bits_of_one) + ((is_high ? PAIR_OF_64 : PAIR_OF_1024) - BITS_OF_ONE);
  precise f16vec2 whole = unpackFloat2x16(powers | bits) - f16vec2(is_high ? 64 + 8 : 1024 + 8);
  const f16vec2 scale_and_zero = unpackFloat2x16(group.x);
  return fma(whole, scale_and_zero.xx, scale_and_zero.yy);
}
#endif
#endif
