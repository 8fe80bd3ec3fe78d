// The products of tiles.glsl without matrix units. They go through shared memory a CHUNK of the
// width at a time, so that any head fits the smallest device.
#define TEAM 8
#define TEAM_STRIDE 1
const uint LINES = ROWS * TEAM / THREADS;
const uint SPAN = 4;
const uint CHUNK = TEAM * VECTOR_WIDTH;  // which is also COLUMNS
#define Block float[LINES][SPAN]

// A gap after every fourth line puts the lines that a team reads together in different banks.
#define QUAD_AT(line, quad) ((line) * TEAM + (line) / 4 + (quad))

shared vec4 row_quads[QUAD_AT(ROWS, 0)];  // a chunk of the own lines, or the tile's weights
shared vec4 column_quads[QUAD_AT(COLUMNS, 0)];

vec4 sums[OUTPUTS][WIDTH / CHUNK][LINES];

uint team() { return local_index() / TEAM; }
uint member() { return local_index() % TEAM; }
uint block_row(uint i) { return team() * LINES + i; }
uint block_column(uint j) { return member() * SPAN + j; }

vec4 quad_of(uvec4 words) {
  return vec4(lane_of(words, 0), lane_of(words, 1), lane_of(words, 2), lane_of(words, 3));
}

void begin_rows() {
  UNROLLED(output_number, OUTPUTS) {
    UNROLLED(chunk, WIDTH / CHUNK) {
      UNROLLED(i, LINES) sums[output_number][chunk][i] = vec4(0);
    }
  }
}

// Each product reads the tile for itself.
void begin_columns(index_t end) {}
void share_tile(index_t end) {}

// Between its barriers, `rows` replace the team's part of row_quads if `replaces_rows`.
void share_chunk(uint product, uint chunk, bool replaces_rows, vec4 rows[LINES]) {
  const uint TEAMS = THREADS / TEAM;
  uvec4 fetched[COLUMNS / TEAMS];
  UNROLLED(slot, COLUMNS / TEAMS) {
    fetched[slot] = read_column(product, first_column + slot * TEAMS + team(),
                                chunk * CHUNK + member() * VECTOR_WIDTH);
  }
  barrier();
  UNROLLED(slot, COLUMNS / TEAMS) {
    column_quads[QUAD_AT(slot * TEAMS + team(), member())] = quad_of(fetched[slot]);
  }
  if (replaces_rows) {
    UNROLLED(i, LINES) row_quads[QUAD_AT(block_row(i), member())] = rows[i];
  }
  barrier();
}

void multiply(uint product, out Block block) {
  UNROLLED(i, LINES) block[i] = float[SPAN](0, 0, 0, 0);
  [[dont_unroll]] for (uint chunk = 0; chunk < WIDTH / CHUNK; ++chunk) {
    vec4 rows[LINES];
    UNROLLED(i, LINES) {
      rows[i] = quad_of(read_row(product, block_row(i), chunk * CHUNK + member() * VECTOR_WIDTH));
    }
    share_chunk(product, chunk, true, rows);
    [[dont_unroll]] for (uint quad = 0; quad < TEAM; ++quad) {
      UNROLLED(i, LINES) rows[i] = row_quads[QUAD_AT(block_row(i), quad)];
      UNROLLED(j, SPAN) {
        const vec4 column = column_quads[QUAD_AT(block_column(0), quad) + j * TEAM];
        UNROLLED(i, LINES) {
          UNROLLED(lane, 4) block[i][j] = fma(rows[i][lane], column[lane], block[i][j]);
        }
      }
    }
  }
}

void accumulate(uint output_number, Block block, uint product) {
  vec4 weights[LINES];
  UNROLLED(i, LINES) weights[i] = vec4(block[i][0], block[i][1], block[i][2], block[i][3]);
  UNROLLED(chunk, WIDTH / CHUNK) {
    share_chunk(product, chunk, chunk == 0, weights);
    [[dont_unroll]] for (uint quad = 0; quad < COLUMNS / 4; ++quad) {
      UNROLLED(i, LINES) weights[i] = row_quads[QUAD_AT(block_row(i), quad)];
      UNROLLED(lane, 4) {
        const vec4 column = column_quads[QUAD_AT(quad * 4, member()) + lane * TEAM];
        UNROLLED(i, LINES) sums[output_number][chunk][i] += weights[i][lane] * column;
      }
    }
  }
}

void rescale(float factors[LINES]) {
  UNROLLED(chunk, WIDTH / CHUNK) {
    UNROLLED(i, LINES) sums[0][chunk][i] *= factors[i];
  }
}

void store_sums(uint output_number, float factor) {
  UNROLLED(chunk, WIDTH / CHUNK) {
    UNROLLED(i, LINES) {
      const vec4 quad = sums[output_number][chunk][i] * factor;
      write_run(output_number, block_row(i), chunk * CHUNK + member() * VECTOR_WIDTH,
                float[VECTOR_WIDTH](quad.x, quad.y, quad.z, quad.w));
    }
  }
}
