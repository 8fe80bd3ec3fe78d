// The products of tiles.glsl on VK_KHR_cooperative_matrix. A subgroup keeps FRAGMENT_ROWS of the
// own lines and of the sums in fragments. Which thread holds which element of one is unknown, so
// scores and weights pass through a strip of shared memory that the subgroup has to itself.
#include "ops/matrix/matrix_units.glsl"

#define FragmentA coopmat<Element, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_DEPTH, gl_MatrixUseA>
#define FragmentB \
  coopmat<Element, gl_ScopeSubgroup, FRAGMENT_DEPTH, FRAGMENT_COLUMNS, gl_MatrixUseB>
#define Sums \
  coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>
const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;

#if IS_SOFTWARE
#define ACROSS_TILE(i, count) [[dont_unroll]] for (uint i = 0; i < (count); ++i)
#else
#define ACROSS_TILE(i, count) UNROLLED(i, count)
#endif

#define TEAM (SUBGROUP_SIZE / FRAGMENT_ROWS)
#define TEAM_STRIDE FRAGMENT_ROWS
const uint LINES = 1;
const uint SPAN = COLUMNS / TEAM;
#define Block float[LINES][SPAN]

// Pitches count 16 bytes, and are odd so that a fragment's rows fall in different banks.
const uint RUNS_IN_LINE = WIDTH / RUN;
const uint TILE_PITCH = RUNS_IN_LINE + 1;
const uint STRIP_PITCH = COLUMNS / 4 + 1;

// The own lines come in, and the sums go out, through the strip: a CHUNK of the width at a time.
const uint CHUNK = min(COLUMNS, 32);
const uint CHUNK_SLOTS = FRAGMENT_ROWS * CHUNK / RUN / SUBGROUP_SIZE;

const uint TILE_RUNS = COLUMNS * RUNS_IN_LINE;
const uint TILE_SLOTS = (TILE_RUNS + THREADS - 1) / THREADS;

shared uvec4 tiles[2 * COLUMNS * TILE_PITCH];
shared uvec4 strips[ROWS * STRIP_PITCH];

FragmentA own[PRODUCTS][WIDTH / FRAGMENT_DEPTH];
Sums sums[OUTPUTS][WIDTH / FRAGMENT_COLUMNS];
uvec4 fetched[2][TILE_SLOTS];  // the next tile, on its way while this one is multiplied

uint strip_row() { return gl_SubgroupID * FRAGMENT_ROWS; }
uint block_row() { return strip_row() + gl_SubgroupInvocationID % FRAGMENT_ROWS; }
uint block_column() { return gl_SubgroupInvocationID / FRAGMENT_ROWS * SPAN; }

uint in_tile(uint product, uint column, uint place) {
  return (product * COLUMNS + column) * TILE_PITCH + place / RUN;
}

// The row (x) and the place (y) of one of the runs that a thread moves of a chunk.
uvec2 chunk_slot(uint slot) {
  const uint run = slot * SUBGROUP_SIZE + gl_SubgroupInvocationID;
  return uvec2(strip_row() + run / (CHUNK / RUN), run % (CHUNK / RUN) * RUN);
}

// The column (x) and the place (y) of one of the runs that a thread moves of a tile.
uvec2 tile_slot(uint slot) {
  const uint run = slot * THREADS + local_index();
  return uvec2(run / RUNS_IN_LINE, run % RUNS_IN_LINE * RUN);
}

bool has_tile_slot(uint slot) { return TILE_RUNS % THREADS == 0 || tile_slot(slot).x < COLUMNS; }

void load_own(uint product) {
  uvec4 runs[WIDTH / CHUNK][CHUNK_SLOTS];
  UNROLLED(chunk, WIDTH / CHUNK) {
    UNROLLED(slot, CHUNK_SLOTS) {
      runs[chunk][slot] = read_row(product, chunk_slot(slot).x, chunk * CHUNK + chunk_slot(slot).y);
    }
  }
  UNROLLED(chunk, WIDTH / CHUNK) {
    subgroupBarrier();
    UNROLLED(slot, CHUNK_SLOTS) {
      strips[chunk_slot(slot).x * STRIP_PITCH + chunk_slot(slot).y / RUN] = runs[chunk][slot];
    }
    subgroupBarrier();
    UNROLLED(k, CHUNK / FRAGMENT_DEPTH) {
      FragmentA fragment;
      coopMatLoad(fragment, strips, strip_row() * STRIP_PITCH + k * FRAGMENT_DEPTH / RUN,
                  STRIP_PITCH, BY_ROWS);
      own[product][chunk * CHUNK / FRAGMENT_DEPTH + k] = fragment;
    }
  }
}

void begin_rows() {
  UNROLLED(product, PRODUCTS) load_own(product);
  UNROLLED(output_number, OUTPUTS) {
    UNROLLED(j, WIDTH / FRAGMENT_COLUMNS) sums[output_number][j] = Sums(0.0);
  }
}

void fetch_tile(index_t first, index_t end) {
  if (first >= end) return;
  UNROLLED(product, 2) {
    UNROLLED(slot, TILE_SLOTS) {
      const uvec2 at = tile_slot(slot);
      if (has_tile_slot(slot)) fetched[product][slot] = read_column(product, first + at.x, at.y);
    }
  }
}

void begin_columns(index_t end) { fetch_tile(first_column, end); }

void share_tile(index_t end) {
  UNROLLED(product, 2) {
    UNROLLED(slot, TILE_SLOTS) {
      const uvec2 at = tile_slot(slot);
      if (has_tile_slot(slot)) tiles[in_tile(product, at.x, at.y)] = fetched[product][slot];
    }
  }
  fetch_tile(first_column + COLUMNS, end);
}

void store_in_strip(Sums fragment, uint j) {
  coopMatStore(fragment, strips, strip_row() * STRIP_PITCH + j * FRAGMENT_COLUMNS / 4, STRIP_PITCH,
               BY_ROWS);
}

vec4 quad_in_strip(uint row, uint column) {
  return uintBitsToFloat(strips[row * STRIP_PITCH + column / 4]);
}

void multiply(uint product, out Block block) {
  subgroupBarrier();
  ACROSS_TILE(j, COLUMNS / FRAGMENT_COLUMNS) {
    Sums part = Sums(0.0);
    UNROLLED(k, WIDTH / FRAGMENT_DEPTH) {
      FragmentB columns;
      coopMatLoad(columns, tiles, in_tile(product, j * FRAGMENT_COLUMNS, k * FRAGMENT_DEPTH),
                  TILE_PITCH, BY_COLUMNS);
      part = coopMatMulAdd(own[product][k], columns, part);
    }
    store_in_strip(part, j);
  }
  subgroupBarrier();
  UNROLLED(quad, SPAN / 4) {
    const vec4 four = quad_in_strip(block_row(), block_column() + quad * 4);
    UNROLLED(lane, 4) block[0][quad * 4 + lane] = four[lane];
  }
}

// The weights are rounded to 16 bits here, as the matrix units need.
void accumulate(uint output_number, Block block, uint product) {
  subgroupBarrier();
  UNROLLED(run, SPAN / RUN) {
    uvec4 words = uvec4(0);
    UNROLLED(pair, RUN / 2) {
      const uint j = run * RUN + pair * 2;
      encode_pair_dst(words, pair, block[0][j], block[0][j + 1]);
    }
    strips[block_row() * STRIP_PITCH + block_column() / RUN + run] = words;
  }
  subgroupBarrier();
  ACROSS_TILE(k, COLUMNS / FRAGMENT_DEPTH) {
    FragmentA weights;
    coopMatLoad(weights, strips, strip_row() * STRIP_PITCH + k * FRAGMENT_DEPTH / RUN, STRIP_PITCH,
                BY_ROWS);
    UNROLLED(j, WIDTH / FRAGMENT_COLUMNS) {
      FragmentB columns;
      coopMatLoad(columns, tiles, in_tile(product, k * FRAGMENT_DEPTH, j * FRAGMENT_COLUMNS),
                  TILE_PITCH, BY_ROWS);
      sums[output_number][j] = coopMatMulAdd(weights, columns, sums[output_number][j]);
    }
  }
}

void rescale(float factors[LINES]) {
  subgroupBarrier();
  for (uint quad = block_column() / SPAN; quad < FRAGMENT_COLUMNS / 4; quad += TEAM) {
    strips[block_row() * STRIP_PITCH + quad] = uvec4(floatBitsToUint(factors[0]));
  }
  subgroupBarrier();
  Sums repeated;
  coopMatLoad(repeated, strips, strip_row() * STRIP_PITCH, STRIP_PITCH, BY_ROWS);
  UNROLLED(j, WIDTH / FRAGMENT_COLUMNS) sums[0][j] = sums[0][j] * repeated;
}

void store_sums(uint output_number, float factor) {
  UNROLLED(chunk, WIDTH / CHUNK) {
    subgroupBarrier();
    UNROLLED(j, CHUNK / FRAGMENT_COLUMNS) {
      store_in_strip(sums[output_number][chunk * CHUNK / FRAGMENT_COLUMNS + j], j);
    }
    subgroupBarrier();
    [[dont_unroll]] for (uint slot = 0; slot < CHUNK_SLOTS; ++slot) {
      const uvec2 at = chunk_slot(slot);
      float values[RUN];
      UNROLLED(quad, RUN / 4) {
        const vec4 four = quad_in_strip(at.x, at.y + quad * 4) * factor;
        UNROLLED(lane, 4) values[quad * 4 + lane] = four[lane];
      }
      write_run(output_number, at.x, chunk * CHUNK + at.y, values);
    }
  }
}
