// Rows of one byte a weight, whose value is byte_in(word, i) times a scale. Each group of a row has
// its own, unless the GEMM's epilogue applies one to the whole row.
#ifdef group_scales_DTYPE
uint load_scale(index_t row, index_t k) {
  const index_t at = row * args.scale_strides[0] + quotient(k, args.group) * args.scale_strides[1];
  return load_words(group_scales, at, 1).x;
}

#define decode_scale(bits) decode_lane(group_scales, uvec4(bits), 0)
#else
#define load_scale(row, k) 0u
#define decode_scale(bits) 1.0
#endif

#if IS_RAGGED
float load_weight(index_t row, index_t k) {
  const uint byte = load_aligned(row * args.row_length + k, 1).x;
  return byte_in(byte, 0) * decode_scale(load_scale(row, k));
}

#include "ops/quantized/decoders/shared/ragged.glsl"
#else
const uint RUN_DISTANCE = RUN;

struct Pack {
  uvec4 quants;
  uint scale;
};

Pack load_pack(index_t row, index_t k) {
  return Pack(load_aligned(row * args.row_length + k, 16), load_scale(row, k));
}

Run decode_run(Pack pack, uint run) {
  return Run(half_of(pack.quants, run, 16), decode_scale(pack.scale), 0);
}

float code_in(uvec4 codes, uint i) { return byte_in(codes[i / 4], i % 4); }
#endif
