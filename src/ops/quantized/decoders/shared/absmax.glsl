// The 4-bit formats of bitsandbytes: nibbles that index a table, the first of a byte in its high
// half. Each block of the flattened weight has a scale, its absmax. A nested scale is a byte that
// indexes a table, times a scale for each 256 of them, plus an offset.
#include "ops/quantized/decoding.glsl"

#ifdef nested_table_DTYPE
uvec2 load_absmax(index_t weight) {
  const index_t block = weight >> args.group_shift;
  return uvec2(load(group_scales, block), floatBitsToUint(load(nested_scales, block / 256)));
}

float decode_absmax(uvec2 absmax) {
  precise float scale =
      load(nested_table, absmax.x) * uintBitsToFloat(absmax.y) + load(nested_offset, 0);
  return scale;
}
#else
uvec2 load_absmax(index_t weight) {
  return load_words(group_scales, weight >> args.group_shift, 1).xy;
}

float decode_absmax(uvec2 absmax) { return decode_lane(group_scales, absmax.xyxy, 0); }
#endif

#if IS_RAGGED
float load_weight(index_t row, index_t k) {
  const index_t weight = row * args.row_length + k;
  const uint code = load_aligned(weight / 2, 1).x >> 4 - uint(weight) % 2 * 4 & 15;
  return code_table[code] * decode_absmax(load_absmax(weight));
}

#include "ops/quantized/decoders/shared/ragged.glsl"
#else
const uint RUN_DISTANCE = RUN;

struct Pack {
  uvec4 quants;
  uvec2 absmax;
};

Pack load_pack(index_t row, index_t k) {
  const index_t weight = row * args.row_length + k;
  return Pack(load_aligned(weight / 2, RUN), load_absmax(weight));
}

Run decode_run(Pack pack, uint run) {
  return Run(half_of(pack.quants, run, RUN), decode_absmax(pack.absmax), 0);
}

float code_in(uvec4 codes, uint i) { return look_up(codes[i / 8], (i % 8 ^ 1) * 4); }
#endif
