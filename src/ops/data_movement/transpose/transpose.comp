// dst = src, of which the rows are dense in src and the columns in dst. A workgroup reads a square
// tile by rows into shared memory, and writes it by columns.
#include "ops/core/loop_nest.glsl"

#define LOADS (SIDE * SIDE / (SRC_RUN * THREADS))
#define STORES (SIDE * SIDE / (DST_RUN * THREADS))

shared VALUE(src) tile[SIDE * SIDE];

// Each row is shuffled differently, which spreads a column over the banks without padding.
uint place_in_tile(uint row, uint column) { return row * SIDE + (column ^ row); }

// The start of a thread's run: x along the runs, and y across them.
uvec2 run_start(uint step, uint run) {
  const uint first = (step * THREADS + gl_LocalInvocationID.x) * run;
  return uvec2(first % SIDE, first / SIDE);
}

void main() {
  UNRAVEL(at, group_index(), args.tiles);
  const index_t top = (args.swaps_tiles != 0 ? at[1] : at[0]) * SIDE;
  const index_t left = (args.swaps_tiles != 0 ? at[0] : at[1]) * SIDE;
  at[0] = at[1] = 0;
  LOCATE(src_start, at, args.src_strides);
  LOCATE(dst_start, at, args.dst_strides);

  // Runs beyond an edge repeat the last one, so that no branch keeps the loads from overlapping.
  VALUE(src) loaded[LOADS][SRC_RUN];
  UNROLLED(step, LOADS) {
    const uvec2 start = run_start(step, SRC_RUN);
    const index_t row = min(top + start.y, args.height - 1);
    const index_t column = min(left + start.x, args.width - SRC_RUN);
    load_vector(src, src_start + row * args.src_strides[0] + column, loaded[step]);
  }
  UNROLLED(step, LOADS) {
    const uvec2 start = run_start(step, SRC_RUN);
    UNROLLED(lane, SRC_RUN) tile[place_in_tile(start.y, start.x + lane)] = loaded[step][lane];
  }
  barrier();

  UNROLLED(step, STORES) {
    const uvec2 start = run_start(step, DST_RUN);
    VALUE(src) run[DST_RUN];
    UNROLLED(lane, DST_RUN) run[lane] = tile[place_in_tile(start.x + lane, start.y)];
    const index_t row = top + start.x, column = left + start.y;
    if (row < args.height && column < args.width) {
      store_vector(dst, dst_start + column * args.dst_strides[1] + row, run);
    }
  }
}
