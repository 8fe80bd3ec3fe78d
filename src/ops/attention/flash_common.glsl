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
//   tile_to_shared(end)              stages the current columns; call it between two tile_barrier()
//   score_gemm(gemm, tile)           tile = row operand x transposed column operand
//   output_gemm(output, tile, gemm)  accumulators of `output` += tile x column operand
//   rescale(factors)                 multiplies each row of output 0's accumulators
//   store_accumulators(output, factor)
//
// All threads of the workgroup must call each function together.
#include "ops/attention/operands.glsl"

#include "ops/attention/key_spans.glsl"

// The first output GEMM of a tile multiplies by this pair's column operand: V, or else K or Q.
const uint FIRST_OUTPUT_GEMM = SCORE_GEMMS == 1 ? 1 : 0;

index_t first_row, first_column;

// Where the accumulators would not fit in registers, DIM_SPLITS workgroups compute the same scores,
// and each a share of the outputs' dims.
uint dim_split;

index_t row_count() { return IS_DKV_PASS != 0 ? args.keys : args.queries; }
index_t column_count() { return IS_DKV_PASS != 0 ? args.queries : args.keys; }
index_t first_query() { return IS_DKV_PASS != 0 ? first_column : first_row; }
index_t first_key() { return IS_DKV_PASS != 0 ? first_row : first_column; }

const uint TILE_QUERIES = IS_DKV_PASS != 0 ? COLUMNS : ROWS;
const uint TILE_KEYS = IS_DKV_PASS != 0 ? ROWS : COLUMNS;

// Picks this workgroup's head and rows. Under a causal mask, the workgroups with the most work
// start first, which balances the load. They do so in each band of heads.
void select_rows() {
  const index_t tiles = (row_count() + ROWS - 1) / ROWS;
  const index_t group = group_index() / DIM_SPLITS;
  const index_t in_band = group % (tiles * args.band_heads);
  const index_t head = (group - in_band) / tiles + in_band % args.band_heads;
  const index_t tile = in_band / args.band_heads;
  dim_split = uint(group_index() % DIM_SPLITS);
  first_row = (IS_DKV_PASS != 0 ? tile : tiles - 1 - tile) * ROWS;
  select_head(head * (IS_DKV_PASS != 0 ? args.gqa_group_size : 1));
}

#ifdef IS_FLEX
#include "ops/attention/flex/tile_walk.glsl"
#else
// Starts the loop over columns, and returns its end. It skips the tiles that are wholly hidden.
index_t select_columns() {
#if IS_DKV_PASS
  index_t end = args.queries;
  first_column = args.is_causal != 0 ? first_row : 0;
  narrow_to_queries(first_row, ROWS, first_column, end);
#else
  index_t end = args.is_causal != 0 ? min(args.keys, first_row + ROWS) : args.keys;
  first_column = 0;
  narrow_to_span(first_row, ROWS, first_column, end);
#endif
  first_column -= first_column % COLUMNS;
  return end;
}

#define NEXT_COLUMN (first_column + COLUMNS)
#define look_ahead()
#define advance_columns() first_column += COLUMNS
#define begin_functions()
#define finish_functions()
#endif

uint query_operand(uint gemm) { return gemm == 0 ? OPERAND_Q : OPERAND_DO; }
uint key_operand(uint gemm) { return gemm == 0 ? OPERAND_K : OPERAND_V; }

uvec4 read_row(uint gemm, uint row, uint dim) {
  return read_vector(IS_DKV_PASS != 0 ? key_operand(gemm) : query_operand(gemm), first_row + row,
                     dim);
}

uint column_operand(uint gemm) {
  return IS_DKV_PASS != 0 ? query_operand(gemm) : key_operand(gemm);
}

uvec4 read_column(uint gemm, index_t column, uint dim) {
  return read_vector(column_operand(gemm), column, dim);
}

#include "ops/attention/float16_scaling.glsl"

#ifdef FRAGMENT_M
const uint STORE_WIDTH = 8;
#else
const uint STORE_WIDTH = 4;
#endif

#define OUTPUT_ROW(b) ROW_OFFSET(b, IS_DKV_PASS != 0 ? key_head : query_head, first_row + row)

bool is_in_output(uint output_index, uint row, uint dim) {
  const bool is_like_keys = SCORE_GEMMS == 2 && output_index == 0;
  return first_row + row < row_count() &&
         dim < (is_like_keys ? args.key_head_dim : args.value_head_dim);
}

void write_element(uint output_index, uint row, uint dim, float value) {
  if (!is_in_output(output_index, row, dim)) return;
  if (output_index == 0) store(dst, OUTPUT_ROW(dst) + dim * STRIDE(dst, 3), value);
#if OUTPUTS == 2
  if (output_index == 1)
    store(value_grad, OUTPUT_ROW(value_grad) + dim * STRIDE(value_grad, 3), value);
#endif
}

void write_vector(uint output_index, uint row, uint dim, float values[STORE_WIDTH]) {
#if IS_VECTORIZED
  if (!is_in_output(output_index, row, dim)) return;
  if (output_index == 0) store_vector(dst, OUTPUT_ROW(dst) + dim, values);
#if OUTPUTS == 2
  if (output_index == 1) store_vector(value_grad, OUTPUT_ROW(value_grad) + dim, values);
#endif
#else
  UNROLLED(lane, STORE_WIDTH) write_element(output_index, row, dim + lane, values[lane]);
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

// True for one of the threads that have a query's row.
bool stores_statistics_of(index_t query) {
  return thread_column(0) == 0 && dim_split == 0 && query < args.queries;
}

// How many of the threads that share a row are in one subgroup.
#if SUBGROUP_SIZE >= THREADS_PER_ROW
#define SHUFFLED_THREADS THREADS_PER_ROW
#elif SUBGROUP_SIZE
#define SHUFFLED_THREADS SUBGROUP_SIZE
#else
#define SHUFFLED_THREADS 1
#endif
#if SHUFFLED_THREADS < THREADS_PER_ROW
shared float reduce_scratch[THREAD_ROWS][THREADS / SHUFFLED_THREADS];
#endif

float combined(float a, float b, bool is_maximum) { return is_maximum ? max(a, b) : a + b; }

// All-reduce among the threads that share rows: each gets the maxima, or the sums, of their `x`.
void reduce_rows(inout float x[THREAD_ROWS], bool is_maximum) {
#if SUBGROUP_SIZE
  UNROLLED(level, LOG2(SHUFFLED_THREADS)) {
    UNROLLED(i, THREAD_ROWS)
      x[i] = combined(x[i], subgroupShuffleXor(x[i], ROW_THREAD_STRIDE << level), is_maximum);
  }
#endif
#if SHUFFLED_THREADS < THREADS_PER_ROW
  const uint PARTIALS = THREADS_PER_ROW / SHUFFLED_THREADS;
  const uint own = local_index() / SHUFFLED_THREADS;
  if (local_index() % SHUFFLED_THREADS == 0) {
    UNROLLED(i, THREAD_ROWS) reduce_scratch[i][own] = x[i];
  }
  barrier();
  const uint first = own / PARTIALS * PARTIALS;
  UNROLLED(i, THREAD_ROWS) {
    x[i] = reduce_scratch[i][first];
    UNROLLED(other, PARTIALS - 1)
      x[i] = combined(x[i], reduce_scratch[i][first + other + 1], is_maximum);
  }
  barrier();
#endif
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

#ifdef IS_FLEX
#include "ops/attention/flex/thread_tile.glsl"
#endif

// Each row sees one range of the tile's columns.
void hide_scores(inout ThreadTile scores) {
#ifdef IS_FLEX
  // The one turn of the loop over an empty list is past the end.
  const int in_range = int(min(column_count() - min(first_column, column_count()), COLUMNS));
#else
  const int in_range = int(min(column_count() - first_column, COLUMNS));
#endif
  // How far the diagonal is from the tile's own, or else so far that it hides nothing.
  const int distance =
      int(min(max(first_row, first_column) - min(first_row, first_column), ROWS + COLUMNS));
  const int offset = args.is_causal == 0        ? (IS_DKV_PASS != 0 ? -ROWS : COLUMNS)
                     : first_row < first_column ? -distance
                                                : distance;
  UNROLLED(i, THREAD_ROWS) {
    const int diagonal = int(thread_row(i)) + offset;
    const int begin = IS_DKV_PASS != 0 ? max(diagonal, 0) : 0;
    const int end = IS_DKV_PASS != 0 ? in_range : min(diagonal + 1, in_range);
    const uint count = max(end - begin, 0);
    UNROLLED(j, THREAD_COLUMNS) {
      scores[i][j] = mix(-INFINITY, scores[i][j], thread_column(j) - begin < count);
    }
  }
}

// S = scale * Q K^T + mask. With DEFERS_SCALE the caller applies the scale. Out-of-range columns,
// and keys that the causal mask hides, get -infinity.
void compute_scores(out ThreadTile scores) {
  score_gemm(0, scores);
#if !DEFERS_SCALE
  FOR_THREAD_TILE(i, j) scores[i][j] *= score_scale();
#endif
#ifdef mask_DTYPE
  // Beside FMAs the mask costs little, and the registers are wanted.
#ifdef FRAGMENT_M
  if (first_column < clear_begin || first_column + COLUMNS > clear_end)
#endif
    add_mask(scores);
#endif
#ifdef IS_FLEX
  apply_mask_function(scores);
#endif
  const bool crosses_diagonal = args.is_causal != 0 && first_key() + TILE_KEYS - 1 > first_query();
  if (crosses_diagonal || first_column + COLUMNS > column_count()) hide_scores(scores);
}

#include "ops/attention/dropout.glsl"
