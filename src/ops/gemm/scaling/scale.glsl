// Turns a prefetched k-tile of bfloat16 into float16, by multiplying each row by its scale.

shared uint row_scales_a[TILE_M], row_scales_b[TILE_N];

// The counterparts of words_ and word_along_k_ in tile_loader.glsl.
#define DEFINE_SCALING(side)                                                             \
  float scaled_lane_##side(uint slot, uint lane) {                                       \
    const uint row =                                                                     \
        coord_of_slot_##side(slot).x + (side##_LOAD_MODE == VECTOR_ALONG_MN ? lane : 0); \
    return lane_##side(slot, lane) * factor_of(row_scales_##side[row]);                  \
  }                                                                                      \
                                                                                         \
  uvec4 scaled_words_##side(uint slot) {                                                 \
    if (READS_COPY_##side) return words_##side(slot);                                    \
    uvec4 words;                                                                         \
    UNROLLED(i, 4) {                                                                     \
      words[i] = narrow_float16_pair(                                                    \
          vec2(scaled_lane_##side(slot, 2 * i), scaled_lane_##side(slot, 2 * i + 1)));   \
    }                                                                                    \
    return words;                                                                        \
  }                                                                                      \
                                                                                         \
  uint scaled_word_along_k_##side(uint slot, uint lane) {                                \
    if (READS_COPY_##side) return word_along_k_##side(slot, lane);                       \
    return narrow_float16_pair(                                                          \
        vec2(scaled_lane_##side(slot, lane), scaled_lane_##side(slot + 1, lane)));       \
  }
DEFINE_SCALING(a)
DEFINE_SCALING(b)
