// Weights of WEIGHT_BITS bits, in the buffer b. See Quantization in product.h.
const uint WEIGHTS_IN_WORD = 32 / WEIGHT_BITS;

// The whole number in a lane, from -8 to 7 or from -128 to 127. Its bits become the mantissa of a
// power of two, which is then subtracted: converting an integer is much slower. The power comes
// from an argument, since only one constant fits the instruction that masks and inserts.
float weight_in(uvec4 words, uint lane) {
  const uint word = words[lane / WEIGHTS_IN_WORD] ^ (WEIGHT_BITS == 8 ? 0x80808080u : 0);
  const uint bit = (WEIGHT_BITS == 4 ? lane ^ 1 : lane) % WEIGHTS_IN_WORD * WEIGHT_BITS;
  const uint bits = word >> bit / 16 * 16 & (1u << WEIGHT_BITS) - 1 << bit % 16;
  const uint power = uint(args.bits_of_one) + (23 - bit % 16 << 23);
  precise float weight =
      uintBitsToFloat(power | bits) - (uintBitsToFloat(power) + (1 << WEIGHT_BITS - 1));
  return weight;
}

// `count` weights from element k of the line that starts at `start`.
uvec4 load_weights(index_t start, index_t k, uint count) {
  return load_words(b, start + k / (8 / WEIGHT_BITS), count * WEIGHT_BITS / 8);
}

#if WEIGHT_BITS == 4
// The bits of the scale and the zero of the group that holds element k of a line.
uvec2 load_group(index_t column, index_t k) {
  return load_words(groups, ((k >> args.group_shift) * args.n + column) * 2, 2).xy;
}

float scale_in(uvec2 group) { return decode_lane(groups, group.xyxy, 0); }
float zero_in(uvec2 group) { return decode_lane(groups, group.xyxy, 1); }

#ifdef DEQUANTIZES_PAIRS
// Weights `lane` and `lane + 4` of a word, scaled, by weight_in's trick on two float16 at once.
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
