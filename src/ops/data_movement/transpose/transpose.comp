// A shared-memory tiled transpose, for a copy whose rows are dense in src and whose columns are
// dense in dst. A workgroup reads a square tile by rows and writes it by columns, so that both
// sides are coalesced.
#include "ops/core/loop_nest.glsl"

#define LOADS (TILE_SIDE * TILE_SIDE / (LOAD_WIDTH * THREADS))
#define STORES (TILE_SIDE * TILE_SIDE / (STORE_WIDTH * THREADS))

shared VALUE(src) tile[TILE_SIDE * TILE_SIDE];

// An XOR swizzle, which avoids bank conflicts along a column without padding.
uint swizzled(uint row, uint column) { return row * TILE_SIDE + (column ^ row); }

// Where a thread's vector starts in the tile: x along the vectors, and y across them.
uvec2 vector_start(uint step, uint vector_width) {
  const uint first = (step * THREADS + gl_LocalInvocationID.x) * vector_width;
  return uvec2(first % TILE_SIDE, first / TILE_SIDE);
}

void main() {
  UNRAVEL(at, group_index(), args.tiles);
  const index_t top = (args.swaps_tiles != 0 ? at[1] : at[0]) * TILE_SIDE;
  const index_t left = (args.swaps_tiles != 0 ? at[0] : at[1]) * TILE_SIDE;
  at[0] = at[1] = 0;
  LOCATE(src_start, at, args.src_strides);
  LOCATE(dst_start, at, args.dst_strides);

  // Loads beyond an edge are clamped, so that no branch serializes them.
  VALUE(src) loaded[LOADS][LOAD_WIDTH];
  UNROLLED(step, LOADS) {
    const uvec2 start = vector_start(step, LOAD_WIDTH);
    const index_t row = min(top + start.y, args.height - 1);
    const index_t column = min(left + start.x, args.width - LOAD_WIDTH);
    load_vector(src, src_start + row * args.src_strides[0] + column, loaded[step]);
  }
  UNROLLED(step, LOADS) {
    const uvec2 start = vector_start(step, LOAD_WIDTH);
    UNROLLED(lane, LOAD_WIDTH) tile[swizzled(start.y, start.x + lane)] = loaded[step][lane];
  }
  barrier();

  UNROLLED(step, STORES) {
    const uvec2 start = vector_start(step, STORE_WIDTH);
    VALUE(src) values[STORE_WIDTH];
    UNROLLED(lane, STORE_WIDTH) values[lane] = tile[swizzled(start.x + lane, start.y)];
    const index_t row = top + start.x, column = left + start.y;
    if (row < args.height && column < args.width) {
      store_vector(dst, dst_start + column * args.dst_strides[1] + row, values);
    }
  }
}
