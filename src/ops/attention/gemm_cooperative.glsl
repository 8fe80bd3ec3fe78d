// The products of tiles.glsl on VK_KHR_cooperative_matrix. A subgroup keeps its share of the own
// lines and of the sums in fragments, which come and go through a strip of shared memory.
#include "ops/core/matrix_units/matrix_units.glsl"

const uint SUBGROUPS = THREADS / SUBGROUP_SIZE;
const uint FRAGMENTS_DOWN = ROWS / SUBGROUPS / FRAGMENT_M;

// They do so a CHUNK of the width at a time.
const uint CHUNK = min(COLUMNS, 32);
const uint CHUNK_SLOTS = FRAGMENT_M * CHUNK / VECTOR_WIDTH / SUBGROUP_SIZE;

const uint RUNS_IN_LINE = WIDTH / VECTOR_WIDTH;
const uint TILE_RUNS = COLUMNS * RUNS_IN_LINE;
const uint TILE_SLOTS = (TILE_RUNS + THREADS - 1) / THREADS;

// Pitches count cells, and are odd so that a fragment's rows fall in different banks. Where the
// strips do not carry the scores too, they take the place of the tiles.
const uint TILE_PITCH = RUNS_IN_LINE + 1;
const uint TILE_CELLS = 2 * COLUMNS * TILE_PITCH;
const uint STRIP_PITCH = (LAYOUT_TEAM != 0 ? CHUNK : COLUMNS) / 4 + 1;
const uint FIRST_STRIP = LAYOUT_TEAM != 0 ? 0 : TILE_CELLS;

shared uvec4 cells[max(TILE_CELLS, FIRST_STRIP + SUBGROUPS * FRAGMENT_M * STRIP_PITCH)];

FragmentA own[PRODUCTS][FRAGMENTS_DOWN][WIDTH / FRAGMENT_K];
Sums sums[OUTPUTS][FRAGMENTS_DOWN][WIDTH / FRAGMENT_N];
uvec4 fetched[2][TILE_SLOTS];  // the next tile, on its way while this one is multiplied

uint subgroup_row() { return gl_SubgroupID * FRAGMENTS_DOWN * FRAGMENT_M; }

uint in_strip(uint row) { return FIRST_STRIP + (gl_SubgroupID * FRAGMENT_M + row) * STRIP_PITCH; }

uint in_tile(uint product, uint column, uint place) {
  return (product * COLUMNS + column) * TILE_PITCH + place / VECTOR_WIDTH;
}

// The row (x) and the place (y) of one of the runs that a thread moves of a chunk.
uvec2 chunk_slot(uint slot) {
  const uint run = slot * SUBGROUP_SIZE + gl_SubgroupInvocationID;
  return uvec2(run / (CHUNK / VECTOR_WIDTH), run % (CHUNK / VECTOR_WIDTH) * VECTOR_WIDTH);
}

// The column (x) and the place (y) of one of the runs that a thread moves of a tile.
uvec2 tile_slot(uint slot) {
  const uint thread = local_index();
  if (THREADS % RUNS_IN_LINE == 0) {
    return uvec2(thread / RUNS_IN_LINE + slot * (THREADS / RUNS_IN_LINE),
                 thread % RUNS_IN_LINE * VECTOR_WIDTH);
  }
  const uint run = slot * THREADS + thread;
  return uvec2(run / RUNS_IN_LINE, run % RUNS_IN_LINE * VECTOR_WIDTH);
}

bool has_tile_slot(uint slot) { return TILE_RUNS % THREADS == 0 || tile_slot(slot).x < COLUMNS; }

void load_own(uint product, uint i) {
  uvec4 runs[WIDTH / CHUNK][CHUNK_SLOTS];
  UNROLLED(chunk, WIDTH / CHUNK) {
    UNROLLED(slot, CHUNK_SLOTS) {
      const uvec2 at = chunk_slot(slot) + uvec2(subgroup_row() + i * FRAGMENT_M, chunk * CHUNK);
      runs[chunk][slot] = read_row(product, at.x, at.y);
    }
  }
  UNROLLED(chunk, WIDTH / CHUNK) {
    subgroupBarrier();
    UNROLLED(slot, CHUNK_SLOTS) {
      cells[in_strip(chunk_slot(slot).x) + chunk_slot(slot).y / VECTOR_WIDTH] = runs[chunk][slot];
    }
    subgroupBarrier();
    UNROLLED(k, CHUNK / FRAGMENT_K) {
      FragmentA fragment;
      coopMatLoad(fragment, cells, in_strip(0) + k * FRAGMENT_K / VECTOR_WIDTH, STRIP_PITCH,
                  BY_ROWS);
      own[product][i][chunk * CHUNK / FRAGMENT_K + k] = fragment;
    }
  }
}

void begin_rows() {
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(product, PRODUCTS) load_own(product, i);
    UNROLLED(output_number, OUTPUTS) {
      UNROLLED(j, WIDTH / FRAGMENT_N) sums[output_number][i][j] = Sums(0.0);
    }
  }
}

// A branch here would cost a copy of every fetched register.
void fetch_tile(index_t first, index_t end) {
  first = first < end ? first : column_count();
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
      if (has_tile_slot(slot)) cells[in_tile(product, at.x, at.y)] = fetched[product][slot];
    }
  }
  fetch_tile(first_column + COLUMNS, end);
}

void store_in_strip(Sums fragment, uint j) {
  coopMatStore(fragment, cells, in_strip(0) + j * FRAGMENT_N / 4, STRIP_PITCH, BY_ROWS);
}

#if LAYOUT_TEAM
#include "ops/attention/scores_in_registers.glsl"
#else
#include "ops/attention/scores_in_shared_memory.glsl"
#endif

void write_chunk(uint output_number, uint first_row, uint first_place, float factor) {
  [[dont_unroll]] for (uint slot = 0; slot < CHUNK_SLOTS; ++slot) {
    const uvec2 at = chunk_slot(slot);
    float values[VECTOR_WIDTH];
    UNROLLED(quad, VECTOR_WIDTH / 4) {
      const vec4 four = uintBitsToFloat(cells[in_strip(at.x) + at.y / 4 + quad]) * factor;
      UNROLLED(lane, 4) values[quad * 4 + lane] = four[lane];
    }
    write_run(output_number, first_row + at.x, first_place + at.y, values);
  }
}

void store_sums(uint output_number, float factor) {
  barrier();
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(chunk, WIDTH / CHUNK) {
      subgroupBarrier();
      UNROLLED(j, CHUNK / FRAGMENT_N) {
        store_in_strip(sums[output_number][i][chunk * CHUNK / FRAGMENT_N + j], j);
      }
      subgroupBarrier();
      write_chunk(output_number, subgroup_row() + i * FRAGMENT_M, chunk * CHUNK, factor);
    }
  }
}
