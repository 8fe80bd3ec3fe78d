// What the blockwise quantizers share. A block is a row of rows.glsl, scaled by its largest
// magnitude (absmax).
#include "ops/core/math/math.glsl"

#define TEAM_FUNCTION max_in_team
#define TEAM_STATE float
#define TEAM_COMBINE math_maximum
#include "ops/core/row_mapping/team_reduce.glsl"

float inverse_of_absmax(float absmax) { return absmax == 0 ? 0 : math_divide(1.0, absmax); }

// For a buffer of sorted values, whose number is a power of two. The whole workgroup calls
// stage_<buffer>() once. nearest_<buffer>(x) is then the index of the value that is nearest to x.
#define DEFINE_TABLE(buffer, size)                                                     \
  shared float PASTE(buffer, _values)[size];                                           \
                                                                                       \
  void PASTE(stage_, buffer)() {                                                       \
    for (uint i = local_index(); i < size; i += THREADS) {                             \
      PASTE(buffer, _values)[i] = load(buffer, i);                                     \
    }                                                                                  \
    barrier();                                                                         \
  }                                                                                    \
                                                                                       \
  uint PASTE(nearest_, buffer)(float x) {                                              \
    uint below = 0;                                                                    \
    [[unroll]] for (uint gap = size / 2; gap > 0; gap /= 2) {                          \
      if (PASTE(buffer, _values)[below + gap] < x) below += gap;                       \
    }                                                                                  \
    const uint above = min(below + 1, size - 1);                                       \
    precise float sum = PASTE(buffer, _values)[below] + PASTE(buffer, _values)[above]; \
    return 2 * x > sum ? above : below;                                                \
  }
