// PyTorch's int4: q stands for (q - 8) * scale + zero, with a pair of those for each group of a
// row.
#define HAS_OFFSET
#include "ops/quantized/decoding.glsl"

const uint RUN_DISTANCE = RUN;

uvec2 load_group(index_t row, index_t k) {
  return load_words(group_scales, ((k >> args.group_shift) * args.weight_rows + row) * 2, 2).xy;
}

Run with_group(uvec4 codes, uvec2 group) {
  return Run(codes, decode_lane(group_scales, group.xyxy, 0),
             decode_lane(group_scales, group.xyxy, 1));
}
