// The matrix engine on VK_NV_cooperative_matrix2. A workgroup makes a tile as one matrix, and the
// driver decides how its threads share the work and stage the factors.
#include "ops/matrix/matrix_units.glsl"
#extension GL_NV_cooperative_matrix2 : require

#include "ops/matrix/epilogue.glsl"
#include "ops/matrix/tile.glsl"

#define TileA coopmat<Element, gl_ScopeWorkgroup, TILE_ROWS, TILE_DEPTH, gl_MatrixUseA>
#define TileB coopmat<Element, gl_ScopeWorkgroup, TILE_DEPTH, TILE_COLUMNS, gl_MatrixUseB>
#define TileOf(Type) \
  coopmat<Type, gl_ScopeWorkgroup, TILE_ROWS, TILE_COLUMNS, gl_MatrixUseAccumulator>
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)

// The compiler overlaps loads with products only among the steps of one pass through a loop.
const uint UNROLLED_STEPS = 16;

// Bounded layouts read zeros and drop writes outside the matrix; unbounded ones are much faster.
#define UNBOUNDED gl_CooperativeMatrixClampModeUndefinedNV
#define BOUNDED gl_CooperativeMatrixClampModeConstantNV

layout(buffer_reference, buffer_reference_align = 16) restrict buffer Aligned {
  Element elements[];
};

// Changes nothing, but shows the compiler that it may use 16-byte accesses.
uint in_whole_runs(index_t count) { return uint(count) & ~(RUN - 1); }

#define LAYOUT(bounds, height, width, pitch)                                                  \
  setTensorLayoutStrideNV(                                                                    \
      setTensorLayoutDimensionNV(createTensorLayoutNV(2, bounds), uint(height), uint(width)), \
      pitch, 1)

// The part of a factor that starts at `line` and k, with either axis as its rows in memory.
#define BY_LINE(factor, bounds, lines, line, tile_lines)                                \
  sliceTensorLayoutNV(LAYOUT(bounds, lines, args.depth, in_whole_runs(args.factor[1])), \
                      in_whole_runs(line), tile_lines, in_whole_runs(k), TILE_DEPTH)
#define BY_DEPTH(factor, bounds, lines, line, tile_lines)                               \
  sliceTensorLayoutNV(LAYOUT(bounds, args.depth, lines, in_whole_runs(args.factor[2])), \
                      in_whole_runs(k), TILE_DEPTH, in_whole_runs(line), tile_lines)

#if a_FETCH == RUNS_ALONG_DEPTH
#define SLICE_OF_A(bounds) BY_LINE(a_strides, bounds, args.rows, tile.row, TILE_ROWS)
#else
#define SLICE_OF_A(bounds) BY_DEPTH(a_strides, bounds, args.rows, tile.row, TILE_ROWS), TRANSPOSED
#endif

#if b_FETCH == RUNS_ALONG_LINES
#define SLICE_OF_B(bounds) BY_DEPTH(b_strides, bounds, args.columns, tile.column, TILE_COLUMNS)
#else
#define SLICE_OF_B(bounds) \
  BY_LINE(b_strides, bounds, args.columns, tile.column, TILE_COLUMNS), TRANSPOSED
#endif

#define TAKE_STEP(bounds)                                                  \
  {                                                                        \
    TileA down;                                                            \
    TileB across;                                                          \
    coopMatLoadTensorNV(down, matrix_a.elements, 0, SLICE_OF_A(bounds));   \
    coopMatLoadTensorNV(across, matrix_b.elements, 0, SLICE_OF_B(bounds)); \
    sums = coopMatMulAdd(down, across, sums);                              \
    k += TILE_DEPTH;                                                       \
  }

#define MATRIX_ADDRESS(name, batch) \
  (address_of(name) + uint64_t(batch * args.PASTE(name, _strides)[0]) * PASTE(name, _BYTES))

#define MAY_TOUCH_MATRIX(name, batch, height, width)       \
  may_touch(name, batch* args.PASTE(name, _strides)[0],    \
            (height - 1) * args.PASTE(name, _strides)[1] + \
                (width - 1) * args.PASTE(name, _strides)[2] + 1)

float finish_element(const uint row, const uint column, const float sum, const index_t batch,
                     const index_t first_row, const index_t first_column) {
  const float result = finish(batch, min(first_row + row, args.rows - 1),
                              min(first_column + column, args.columns - 1), sum);
  // Unless it can be told how to round, the driver's own conversion may truncate.
  return HAS_FLOAT16 != 0 ? result : ROUNDED(COMPUTE_DTYPE, result);
}

void main() {
  const Tile tile = find_tile();
#if CHECKED
  if (!MAY_TOUCH_MATRIX(a, tile.batch, args.rows, args.depth) ||
      !MAY_TOUCH_MATRIX(b, tile.batch, args.columns, args.depth) ||
      !MAY_TOUCH_MATRIX(dst, tile.batch, args.rows, args.columns)) {
    return;
  }
#endif
  Aligned matrix_a = Aligned(MATRIX_ADDRESS(a, tile.batch));
  Aligned matrix_b = Aligned(MATRIX_ADDRESS(b, tile.batch));
  const bool is_whole =
      tile.row + TILE_ROWS <= args.rows && tile.column + TILE_COLUMNS <= args.columns;

  TileOf(float) sums = TileOf(float)(0.0);
  index_t k = 0;
  if (is_whole) {
    [[dont_unroll]] while (k + UNROLLED_STEPS * TILE_DEPTH <= args.depth) {
      UNROLLED(step, UNROLLED_STEPS) TAKE_STEP(UNBOUNDED)
    }
    [[dont_unroll]] while (k + TILE_DEPTH <= args.depth)
      TAKE_STEP(UNBOUNDED)
  }
  [[dont_unroll]] while (k < args.depth)
    TAKE_STEP(BOUNDED)

  coopMatPerElementNV(sums, sums, finish_element, tile.batch, tile.row, tile.column);
  const TileOf(Element) results = TileOf(Element)(sums);
#define SLICE_OF_DST(bounds, pitch)                                                              \
  sliceTensorLayoutNV(LAYOUT(bounds, args.rows, args.columns, pitch), uint(tile.row), TILE_ROWS, \
                      in_whole_runs(tile.column), TILE_COLUMNS)
  if (STORES_RUNS != 0 && is_whole) {
    coopMatStoreTensorNV(results, Aligned(MATRIX_ADDRESS(dst, tile.batch)).elements, 0,
                         SLICE_OF_DST(UNBOUNDED, in_whole_runs(args.dst_strides[1])));
  } else {
    coopMatStoreTensorNV(results, Aligned(MATRIX_ADDRESS(dst, tile.batch)).elements, 0,
                         SLICE_OF_DST(BOUNDED, uint(args.dst_strides[1])));
  }
}
