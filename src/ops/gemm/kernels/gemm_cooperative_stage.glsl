// The shared memory of gemm_cooperative.comp, and how a prefetched k-tile is staged in it.

// A cell of shared memory holds one loaded vector, or half of one if a fragment's row is no longer.
// For BF16x3, a float32 is split into two bfloat16: the high parts go in one plane of cells, and
// the remainders in a second.
#if IS_BF16X3 || FRAGMENT_K < VECTOR_WIDTH
#define Cell uvec2
const uint CELL_WORDS = 2;
#else
#define Cell uvec4
const uint CELL_WORDS = 4;
#endif
const uint PLANES = 1 + IS_BF16X3;
const uint K_PER_WORD = a_BYTES == 1 ? 4 : 2;
const uint CELL_WIDTH = CELL_WORDS * K_PER_WORD;

// Pitches count cells, and are an odd multiple of 16 bytes so that a fragment's rows fall in
// different banks. The rows that a transposing store writes at once are a vector apart, so there
// each fragment is skewed by a cell. place_of_ gives the cell (x) and the word (y) of an mn and a
// k.
#define DEFINE_LAYOUT(side, TILE_MN, FRAGMENT_MN)                                              \
  const bool IS_MN_MAJOR_##side = side##_LOAD_MODE == VECTOR_ALONG_MN && STAGING == AS_LOADED; \
  const bool KEEPS_VECTORS_##side = DEPTH_##side == 1;                                         \
  const uint PITCH_##side =                                                                    \
      ((IS_MN_MAJOR_##side ? TILE_MN : TILE_K) + 4 * K_PER_WORD) / CELL_WIDTH;                 \
  const uint SKEW_##side = KEEPS_VECTORS_##side ? 0 : 1;                                       \
  const uint CELLS_##side = PITCH_##side * (IS_MN_MAJOR_##side ? TILE_K : TILE_MN) +           \
                            TILE_MN / FRAGMENT_MN * SKEW_##side;                               \
                                                                                               \
  uvec2 place_of_##side(uvec2 at) {                                                            \
    if (IS_MN_MAJOR_##side) return uvec2(at.y * PITCH_##side + at.x / CELL_WIDTH, 0);          \
    return uvec2(at.x * PITCH_##side + at.x / FRAGMENT_MN * SKEW_##side + at.y / CELL_WIDTH,   \
                 at.y / K_PER_WORD % CELL_WORDS);                                              \
  }
DEFINE_LAYOUT(b, TILE_N, FRAGMENT_N)

#if STAGING == DPAS
// A thread's words of an A fragment are at one k, from every ROW_STEP'th row. So A is indexed
// by words along K, and then by m, with those rows side by side.
const uint ROW_STEP = SUBGROUP_SIZE / (FRAGMENT_K / K_PER_WORD);
const bool KEEPS_VECTORS_a = false;
const uint PITCH_a = TILE_M / 4 + 1;
const uint CELLS_a = PITCH_a * TILE_K / K_PER_WORD;

uvec2 place_of_a(uvec2 at) {
  const uint row = at.x % FRAGMENT_M;
  const uint word = at.x - row + row % ROW_STEP * (FRAGMENT_M / ROW_STEP) + row / ROW_STEP;
  return uvec2(at.y / K_PER_WORD * PITCH_a + word / 4, word % 4);
}
#else
DEFINE_LAYOUT(a, TILE_M, FRAGMENT_M)
#endif

uint cell_of_a(uvec2 at) { return place_of_a(at).x; }
uint cell_of_b(uvec2 at) { return place_of_b(at).x; }

const uint PLANE_CELLS = CELLS_a + CELLS_b;

// The epilogue reuses the shared memory, for one strip (a row of fragments) of each subgroup tile.
const uint STRIP_PITCH = (SUBTILE_N + 8) / CELL_WORDS;
const uint STRIP_CELLS = STRIP_PITCH * FRAGMENT_M;

shared Cell cells[max(PLANES * PLANE_CELLS, SUBGROUP_TILES * K_SLICES * STRIP_CELLS)];

#if IS_BF16X3
uvec2 upper_halves(uvec4 words) { return words.xz >> 16 | words.yw & 0xFFFF0000u; }

// The high part of an infinity is 1, so that it never meets a low part of 0 and makes a NaN.
void stage_vector(uint cell, uvec4 words) {
  const vec4 whole = uintBitsToFloat(words);
  const uvec4 high = mix(words & 0xFFFF0000u, words & 0xBF800000u, isinf(whole));
  const vec4 low = whole - uintBitsToFloat(high);
  cells[cell] = upper_halves(high);
  cells[PLANE_CELLS + cell] =
      upper_halves(floatBitsToUint(low) + mix(uvec4(0x8000), uvec4(0), isnan(low)));
}
#elif FRAGMENT_K < VECTOR_WIDTH
void stage_vector(uint cell, uvec4 words) {
  cells[cell] = words.xy;
  cells[cell + 1] = words.zw;
}
#else
void stage_vector(uint cell, uvec4 words) { cells[cell] = words; }
#endif

#if IS_SCALED
#include "ops/gemm/scaling/row_scale.glsl"
#include "ops/gemm/scaling/scale.glsl"
#define STAGED(function) PASTE(scaled_, function)
#else
#define STAGED(function) function
#endif

void stage_word(uvec2 place, uint word) { cells[place.x][place.y] = word; }

// Like coordinates, a place is that of the thread plus a constant.
#define STAGE(side, first_cell)                                                                  \
  UNROLLED(block, SLOTS_##side / DEPTH_##side) {                                                 \
    const uint slot = block * DEPTH_##side;                                                      \
    if (!has_slot_##side(slot)) break;                                                           \
    const uvec2 own = uvec2(first_cell, 0) + place_of_##side(coord_of_thread_##side());          \
    const uvec2 at = offset_of_slot_##side(slot);                                                \
    if (DEPTH_##side > 1) {                                                                      \
      UNROLLED(lane, VECTOR_WIDTH) {                                                             \
        UNROLLED(word, DEPTH_##side / K_PER_WORD) {                                              \
          stage_word(own + place_of_##side(at + uvec2(lane, K_PER_WORD * word)),                 \
                     STAGED(word_along_k_##side)(slot + K_PER_WORD * word, lane));               \
        }                                                                                        \
      }                                                                                          \
    } else if (KEEPS_VECTORS_##side) {                                                           \
      stage_vector(own.x + cell_of_##side(at), STAGED(words_##side)(slot));                      \
    } else {                                                                                     \
      const uvec4 words = STAGED(words_##side)(slot);                                            \
      UNROLLED(i, 4) stage_word(own + place_of_##side(at + uvec2(0, K_PER_WORD * i)), words[i]); \
    }                                                                                            \
  }

void stage_k_tile() {
  STAGE(a, 0)
  decode_b();
  STAGE(b, CELLS_a)
}
