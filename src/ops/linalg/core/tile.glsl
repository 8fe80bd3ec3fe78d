// A team's tile, in registers. Each thread has ROWS rows of WIDTH elements.
//
// A step works on column 0, and then rotates the columns. So the loop over steps stays rolled, and
// yet no array is indexed by its counter.
#ifndef LINALG_TILE_GLSL
#define LINALG_TILE_GLSL
#include "ops/linalg/core/team.glsl"

T tile[ROWS][WIDTH];

uint row_of(uint slot) { return slot * TEAM + member; }

// Loads a row of `src`, with zeros beyond args.rows and args.columns.
#define LOAD_ROW(slot, row, first_column) \
  UNROLLED(c, WIDTH) tile[slot][c] = load_padded(row, (first_column) + c)

T load_padded(index_t row, index_t column) {
  const T x = load(src, AT(src, min(row, args.rows - 1), min(column, args.columns - 1)));
  return choose(all(bvec2(row < args.rows, column < args.columns)), x, ZERO);
}

void rotate_left() {
  UNROLLED(r, ROWS) {
    const T first = tile[r][0];
    UNROLLED(c, WIDTH - 1) tile[r][c] = tile[r][c + 1];
    tile[r][WIDTH - 1] = first;
  }
}

void rotate_right() {
  UNROLLED(r, ROWS) {
    const T last = tile[r][WIDTH - 1];
    UNROLLED(c, WIDTH - 1) tile[r][WIDTH - 1 - c] = tile[r][WIDTH - 2 - c];
    tile[r][0] = last;
  }
}

// A step broadcasts a line of WIDTH elements. Two take turns, so one barrier a step is enough.
shared T lines[2 * TEAMS * WIDTH];
uint turn = 0;

uint next_line() {
  turn ^= 1;
  return (turn * TEAMS + team) * WIDTH;
}

#endif
