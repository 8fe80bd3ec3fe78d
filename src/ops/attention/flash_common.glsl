// The frame of the tiled kernels. A workgroup owns ROWS queries of one head, or with OWNS_KEYS as
// many keys, and meets the other side in tiles of COLUMNS. Scores never leave the workgroup.
//
// The kernel defines how many PRODUCTS it takes of each tile (scores, then the weights' gradients),
// and how many OUTPUTS it sums. fma.glsl or cooperative.glsl does the multiplying, and provides:
//
//   Block, LINES, SPAN           a thread's part of a tile: LINES rows of SPAN columns
//   block_row(i), block_column(j)  where in the tile those are
//   TEAM, TEAM_STRIDE            how many threads share a row, and how far apart their numbers are
//   begin_rows()                 once, first
//   begin_columns(end)           before a pass from first_column to `end`
//   share_tile(end)              for each tile, between two barriers
//   multiply(product, block)     block = the own lines times the tile's
//   accumulate(output, block, product)  sums += block times the tile's side of that product
//   rescale(factors)             multiplies the rows of the first output's sums
//   store_sums(output, factor)
//
// The whole workgroup calls each of these together.
#include "ops/attention/operands.glsl"

index_t first_row, first_column;

index_t row_count() { return OWNS_KEYS != 0 ? args.keys : args.queries; }
index_t column_count() { return OWNS_KEYS != 0 ? args.queries : args.keys; }
index_t first_query() { return OWNS_KEYS != 0 ? first_column : first_row; }
index_t first_key() { return OWNS_KEYS != 0 ? first_row : first_column; }

const uint TILE_QUERIES = OWNS_KEYS != 0 ? COLUMNS : ROWS;
const uint TILE_KEYS = OWNS_KEYS != 0 ? ROWS : COLUMNS;

// Under a causal mask, the workgroups with the most to do come first.
void find_rows() {
  const index_t tiles = (row_count() + ROWS - 1) / ROWS;
  const index_t tile = group_index() % tiles;
  first_row = (OWNS_KEYS != 0 ? tile : tiles - 1 - tile) * ROWS;
  select_head(group_index() / tiles * (OWNS_KEYS != 0 ? args.heads_in_group : 1));
}

// Tiles that a causal mask hides are left out.
index_t columns_begin() {
  return OWNS_KEYS != 0 && args.is_causal != 0 ? first_row / COLUMNS * COLUMNS : 0;
}

index_t columns_end() {
  return OWNS_KEYS == 0 && args.is_causal != 0 ? min(args.keys, first_row + ROWS) : column_count();
}

uint query_side(uint product) { return product == 0 ? QUERIES : RESULT_GRADS; }
uint key_side(uint product) { return product == 0 ? KEYS : VALUES; }

uvec4 read_row(uint product, uint row, uint place) {
  return read_run(OWNS_KEYS != 0 ? key_side(product) : query_side(product), first_row + row, place);
}

uvec4 read_column(uint product, index_t column, uint place) {
  return read_run(OWNS_KEYS != 0 ? query_side(product) : key_side(product), column, place);
}

#define WRITE_RUN(b, width)                                                                      \
  {                                                                                              \
    const index_t start = LINE_START(b, OWNS_KEYS != 0 ? key_head : query_head, line);           \
    if (HAS_RUNS != 0) {                                                                         \
      if (place < width) store_vector(b, start + place, values);                                 \
    } else {                                                                                     \
      UNROLLED(lane, VECTOR_WIDTH) {                                                             \
        if (place + lane < width) store(b, start + (place + lane) * STRIDE(b, 3), values[lane]); \
      }                                                                                          \
    }                                                                                            \
  }

void write_run(uint output_number, uint row, uint place, float values[VECTOR_WIDTH]) {
  const index_t line = first_row + row;
  if (line >= row_count()) return;
  if (output_number == 0) WRITE_RUN(dst, (PRODUCTS == 1 ? args.value_width : args.key_width))
#if OUTPUTS == 2
  if (output_number == 1) WRITE_RUN(value_grad, args.value_width)
#endif
}

#ifdef FRAGMENT_M
#include "ops/attention/gemm_cooperative.glsl"
#else
#include "ops/attention/gemm_fma.glsl"
#endif

#define FOR_BLOCK(i, j) \
  UNROLLED(i, LINES)    \
    UNROLLED(j, SPAN)

// The query (x) and the key (y) of an element of the thread's block, within the tile.
uvec2 pair_at(uint i, uint j) {
  const uvec2 at = uvec2(block_row(i), block_column(j));
  return OWNS_KEYS != 0 ? at.yx : at;
}

#define SHUFFLES_TEAMS (SUBGROUP_SIZE >= TEAM * TEAM_STRIDE)
#if !SHUFFLES_TEAMS
shared float team_values[THREADS];
#endif

// Gives each thread of a row the same maximum or sum.
float across_team(float x, bool is_maximum) {
  [[unroll]] for (uint bit = TEAM_STRIDE; bit < TEAM * TEAM_STRIDE; bit *= 2) {
#if SHUFFLES_TEAMS
    const float other = subgroupShuffleXor(x, bit);
#else
    team_values[local_index()] = x;
    barrier();
    const float other = team_values[local_index() ^ bit];
    barrier();
#endif
    x = is_maximum ? max(x, other) : x + other;
  }
  return x;
}

#ifdef mask_DTYPE
// Pairs past the end read the last ones instead.
void add_mask(inout Block scores) {
  UNROLLED(i, LINES) {
    UNROLLED(run, SPAN / MASK_RUN) {
      const uvec2 pair = pair_at(i, run * MASK_RUN);
      const index_t query = min(first_query() + pair.x, args.queries - 1);
      const index_t key = min(first_key() + pair.y, args.keys - MASK_RUN);
      float added[MASK_RUN];
      load_vector(mask, LINE_START(mask, query_head, query) + key * STRIDE(mask, 3), added);
      UNROLLED(lane, MASK_RUN) scores[i][run * MASK_RUN + lane] += added[lane];
    }
  }
}
#endif

// Masked, and scaled unless the kernel DEFERS_SCALE. Columns past the end get -infinity.
void find_scores(out Block scores) {
  multiply(0, scores);
#if !DEFERS_SCALE
  FOR_BLOCK(i, j) scores[i][j] *= args.scale;
#endif
#ifdef mask_DTYPE
  add_mask(scores);
#endif
  const bool meets_diagonal = args.is_causal != 0 && first_key() + TILE_KEYS - 1 > first_query();
  if (!meets_diagonal && first_column + COLUMNS <= column_count()) return;
  FOR_BLOCK(i, j) {
    const uvec2 pair = pair_at(i, j);
    const bool is_later = args.is_causal != 0 && first_key() + pair.y > first_query() + pair.x;
    if (is_later || first_column + block_column(j) >= column_count()) scores[i][j] = -INFINITY;
  }
}

#include "ops/attention/dropout.glsl"
