// What the FlashAttention forward and backward kernels share: tile indexing, masking, row
// reductions and stores. The score matrix never leaves the workgroup.
//
// A workgroup owns ROWS queries of one head, and loops over the keys in tiles of COLUMNS (Br and Bc
// in FlashAttention). With IS_DKV_PASS the tile is transposed: rows are keys, and columns queries.
//
// The kernel defines SCORE_GEMMS, the number of GEMMs that give a tile shaped like the scores, and
// OUTPUTS, the number of results that it accumulates. A `gemm` argument picks a pair of operands: 0
// is Q and K, for S = Q K^T, and 1 is dO and V, for dP = dO V^T.
//
// gemm_fma.glsl or gemm_cooperative.glsl implements this interface:
//
//   ThreadTile                       a thread's THREAD_ROWS x THREAD_COLUMNS elements of the tile
//   thread_row(i), thread_column(j)  their coordinates in the tile
//   THREADS_PER_ROW                  how many threads share a row
//   ROW_THREAD_STRIDE                the distance between those threads' local indices
//   begin_rows()                     sets up the rows and zeroes the accumulators, once
//   begin_columns(end)               starts a loop from first_column to `end`
//   tile_to_shared(end)              stages the current columns; call it between two barriers
//   score_gemm(gemm, tile)           tile = row operand x transposed column operand
//   output_gemm(output, tile, gemm)  accumulators of `output` += tile x column operand
//   rescale(factors)                 multiplies each row of output 0's accumulators
//   store_accumulators(output, factor)
//
// All threads of the workgroup must call each function together.
#include "ops/attention/operands.glsl"

index_t first_row, first_column;

index_t row_count() { return IS_DKV_PASS != 0 ? args.keys : args.queries; }
index_t column_count() { return IS_DKV_PASS != 0 ? args.queries : args.keys; }
index_t first_query() { return IS_DKV_PASS != 0 ? first_column : first_row; }
index_t first_key() { return IS_DKV_PASS != 0 ? first_row : first_column; }

const uint TILE_QUERIES = IS_DKV_PASS != 0 ? COLUMNS : ROWS;
const uint TILE_KEYS = IS_DKV_PASS != 0 ? ROWS : COLUMNS;

// Picks this workgroup's head and rows. Under a causal mask, the workgroups with the most work
// start first, which balances the load.
void select_rows() {
  const index_t tiles = (row_count() + ROWS - 1) / ROWS;
  const index_t tile = group_index() % tiles;
  first_row = (IS_DKV_PASS != 0 ? tile : tiles - 1 - tile) * ROWS;
  select_head(group_index() / tiles * (IS_DKV_PASS != 0 ? args.gqa_group_size : 1));
}

// The loop over columns skips the tiles that a causal mask hides completely.
index_t columns_begin() {
  return IS_DKV_PASS != 0 && args.is_causal != 0 ? first_row / COLUMNS * COLUMNS : 0;
}

index_t columns_end() {
  return IS_DKV_PASS == 0 && args.is_causal != 0 ? min(args.keys, first_row + ROWS)
                                                 : column_count();
}

uint query_operand(uint gemm) { return gemm == 0 ? OPERAND_Q : OPERAND_DO; }
uint key_operand(uint gemm) { return gemm == 0 ? OPERAND_K : OPERAND_V; }

uvec4 read_row(uint gemm, uint row, uint dim) {
  return read_vector(IS_DKV_PASS != 0 ? key_operand(gemm) : query_operand(gemm), first_row + row,
                     dim);
}

uvec4 read_column(uint gemm, index_t column, uint dim) {
  return read_vector(IS_DKV_PASS != 0 ? query_operand(gemm) : key_operand(gemm), column, dim);
}

#define WRITE_VECTOR(b, head_dim)                                                               \
  {                                                                                             \
    const index_t start = ROW_OFFSET(b, IS_DKV_PASS != 0 ? key_head : query_head, position);    \
    if (IS_VECTORIZED != 0) {                                                                   \
      if (dim < head_dim) store_vector(b, start + dim, values);                                 \
    } else {                                                                                    \
      UNROLLED(lane, VECTOR_WIDTH) {                                                            \
        if (dim + lane < head_dim) store(b, start + (dim + lane) * STRIDE(b, 3), values[lane]); \
      }                                                                                         \
    }                                                                                           \
  }

void write_vector(uint output_index, uint row, uint dim, float values[VECTOR_WIDTH]) {
  const index_t position = first_row + row;
  if (position >= row_count()) return;
  if (output_index == 0)
    WRITE_VECTOR(dst, (SCORE_GEMMS == 1 ? args.value_head_dim : args.key_head_dim))
#if OUTPUTS == 2
  if (output_index == 1) WRITE_VECTOR(value_grad, args.value_head_dim)
#endif
}

#ifdef FRAGMENT_M
#include "ops/attention/gemm_cooperative.glsl"
#else
#include "ops/attention/gemm_fma.glsl"
#endif

#define FOR_THREAD_TILE(i, j) \
  UNROLLED(i, THREAD_ROWS)    \
    UNROLLED(j, THREAD_COLUMNS)

// The query (x) and the key (y) of element (i, j) of the thread tile, relative to the workgroup's
// tile.
uvec2 query_and_key(uint i, uint j) {
  const uvec2 at = uvec2(thread_row(i), thread_column(j));
  return IS_DKV_PASS != 0 ? at.yx : at;
}

#define REDUCES_BY_SHUFFLE (SUBGROUP_SIZE >= THREADS_PER_ROW * ROW_THREAD_STRIDE)
#if !REDUCES_BY_SHUFFLE
shared float reduce_scratch[THREADS];
#endif

// All-reduce among the threads that share a row: each gets the maximum, or the sum, of their `x`.
float row_reduce(float x, bool is_maximum) {
  [[unroll]] for (uint bit = ROW_THREAD_STRIDE; bit < THREADS_PER_ROW * ROW_THREAD_STRIDE;
                  bit *= 2) {
#if REDUCES_BY_SHUFFLE
    const float other = subgroupShuffleXor(x, bit);
#else
    reduce_scratch[local_index()] = x;
    barrier();
    const float other = reduce_scratch[local_index() ^ bit];
    barrier();
#endif
    x = is_maximum ? max(x, other) : x + other;
  }
  return x;
}

#ifdef mask_DTYPE
// Adds the attention mask. Out-of-range queries and keys are clamped, so the loads need no branch.
void add_mask(inout ThreadTile scores) {
  UNROLLED(i, THREAD_ROWS) {
    UNROLLED(vec, THREAD_COLUMNS / MASK_VECTOR_WIDTH) {
      const uvec2 pair = query_and_key(i, vec * MASK_VECTOR_WIDTH);
      const index_t query = min(first_query() + pair.x, args.queries - 1);
      const index_t key = min(first_key() + pair.y, args.keys - MASK_VECTOR_WIDTH);
      float bias[MASK_VECTOR_WIDTH];
      load_vector(mask, ROW_OFFSET(mask, query_head, query) + key * STRIDE(mask, 3), bias);
      UNROLLED(lane, MASK_VECTOR_WIDTH) scores[i][vec * MASK_VECTOR_WIDTH + lane] += bias[lane];
    }
  }
}
#endif

// S = scale * Q K^T + mask. With DEFERS_SCALE the caller applies the scale. Out-of-range columns,
// and keys that the causal mask hides, get -infinity.
void compute_scores(out ThreadTile scores) {
  score_gemm(0, scores);
#if !DEFERS_SCALE
  FOR_THREAD_TILE(i, j) scores[i][j] *= args.scale;
#endif
#ifdef mask_DTYPE
  add_mask(scores);
#endif
  const bool crosses_diagonal = args.is_causal != 0 && first_key() + TILE_KEYS - 1 > first_query();
  if (!crosses_diagonal && first_column + COLUMNS <= column_count()) return;
  FOR_THREAD_TILE(i, j) {
    const uvec2 pair = query_and_key(i, j);
    const bool is_future_key = args.is_causal != 0 && first_key() + pair.y > first_query() + pair.x;
    if (is_future_key || first_column + thread_column(j) >= column_count())
      scores[i][j] = -INFINITY;
  }
}

#include "ops/attention/dropout.glsl"
