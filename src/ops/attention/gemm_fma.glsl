// FlashAttention's GEMMs with plain FMAs and register tiling, for when matrix units cannot be used.
// This implements the interface in flash_common.glsl. Operands pass through shared memory CHUNK
// elements of the head dim at a time, so that any head dim fits the smallest device.
#define THREADS_PER_ROW 8
#define ROW_THREAD_STRIDE 1
const uint THREAD_ROWS = ROWS * THREADS_PER_ROW / THREADS;
const uint THREAD_COLUMNS = 4;
const uint CHUNK = THREADS_PER_ROW * VECTOR_WIDTH;  // equals COLUMNS
#define ThreadTile float[THREAD_ROWS][THREAD_COLUMNS]

// Shared memory holds quads, which are vec4s. One quad of padding after every fourth row avoids
// bank conflicts between the threads of a row.
#define SHARED_INDEX(row, quad) ((row) * THREADS_PER_ROW + (row) / 4 + (quad))

shared vec4 shared_rows[SHARED_INDEX(ROWS, 0)];  // a row operand's chunk, or P or dS
shared vec4 shared_columns[SHARED_INDEX(COLUMNS, 0)];

vec4 accumulators[OUTPUTS][HEAD_DIM / CHUNK][THREAD_ROWS];

uint thread_y() { return local_index() / THREADS_PER_ROW; }
uint thread_x() { return local_index() % THREADS_PER_ROW; }
uint thread_row(uint i) { return thread_y() * THREAD_ROWS + i; }
uint thread_column(uint j) { return thread_x() * THREAD_COLUMNS + j; }

vec4 to_vec4(uvec4 words) {
  return vec4(lane_of(words, 0), lane_of(words, 1), lane_of(words, 2), lane_of(words, 3));
}

void begin_rows() {
  UNROLLED(output_index, OUTPUTS) {
    UNROLLED(chunk, HEAD_DIM / CHUNK) {
      UNROLLED(i, THREAD_ROWS) accumulators[output_index][chunk][i] = vec4(0);
    }
  }
}

// There is no prefetch: each GEMM loads the columns for itself.
void begin_columns(index_t end) {}
void tile_to_shared(index_t end) {}

// Copies one chunk of the column operand to shared_columns. With `replaces_rows`, the same pair of
// barriers also serves to copy `rows` to shared_rows.
void chunk_to_shared(uint gemm, uint chunk, bool replaces_rows, vec4 rows[THREAD_ROWS]) {
  const uint THREADS_Y = THREADS / THREADS_PER_ROW;
  uvec4 fetched[COLUMNS / THREADS_Y];
  UNROLLED(slot, COLUMNS / THREADS_Y) {
    fetched[slot] = read_column(gemm, first_column + slot * THREADS_Y + thread_y(),
                                chunk * CHUNK + thread_x() * VECTOR_WIDTH);
  }
  barrier();
  UNROLLED(slot, COLUMNS / THREADS_Y) {
    shared_columns[SHARED_INDEX(slot * THREADS_Y + thread_y(), thread_x())] =
        to_vec4(fetched[slot]);
  }
  if (replaces_rows) {
    UNROLLED(i, THREAD_ROWS) shared_rows[SHARED_INDEX(thread_row(i), thread_x())] = rows[i];
  }
  barrier();
}

void score_gemm(uint gemm, out ThreadTile tile) {
  UNROLLED(i, THREAD_ROWS) tile[i] = float[THREAD_COLUMNS](0, 0, 0, 0);
  [[dont_unroll]] for (uint chunk = 0; chunk < HEAD_DIM / CHUNK; ++chunk) {
    vec4 rows[THREAD_ROWS];
    UNROLLED(i, THREAD_ROWS) {
      rows[i] = to_vec4(read_row(gemm, thread_row(i), chunk * CHUNK + thread_x() * VECTOR_WIDTH));
    }
    chunk_to_shared(gemm, chunk, true, rows);
    [[dont_unroll]] for (uint quad = 0; quad < THREADS_PER_ROW; ++quad) {
      UNROLLED(i, THREAD_ROWS) rows[i] = shared_rows[SHARED_INDEX(thread_row(i), quad)];
      UNROLLED(j, THREAD_COLUMNS) {
        const vec4 column =
            shared_columns[SHARED_INDEX(thread_column(0), quad) + j * THREADS_PER_ROW];
        UNROLLED(i, THREAD_ROWS) {
          UNROLLED(lane, 4) tile[i][j] = fma(rows[i][lane], column[lane], tile[i][j]);
        }
      }
    }
  }
}

void output_gemm(uint output_index, ThreadTile tile, uint gemm) {
  vec4 a_values[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) a_values[i] = vec4(tile[i][0], tile[i][1], tile[i][2], tile[i][3]);
  UNROLLED(chunk, HEAD_DIM / CHUNK) {
    chunk_to_shared(gemm, chunk, chunk == 0, a_values);
    [[dont_unroll]] for (uint quad = 0; quad < COLUMNS / 4; ++quad) {
      UNROLLED(i, THREAD_ROWS) a_values[i] = shared_rows[SHARED_INDEX(thread_row(i), quad)];
      UNROLLED(lane, 4) {
        const vec4 column =
            shared_columns[SHARED_INDEX(quad * 4, thread_x()) + lane * THREADS_PER_ROW];
        UNROLLED(i, THREAD_ROWS) accumulators[output_index][chunk][i] += a_values[i][lane] * column;
      }
    }
  }
}

void rescale(float factors[THREAD_ROWS]) {
  UNROLLED(chunk, HEAD_DIM / CHUNK) {
    UNROLLED(i, THREAD_ROWS) accumulators[0][chunk][i] *= factors[i];
  }
}

void store_accumulators(uint output_index, float factor) {
  UNROLLED(chunk, HEAD_DIM / CHUNK) {
    UNROLLED(i, THREAD_ROWS) {
      const vec4 quad = accumulators[output_index][chunk][i] * factor;
      write_vector(output_index, thread_row(i), chunk * CHUNK + thread_x() * VECTOR_WIDTH,
                   float[VECTOR_WIDTH](quad.x, quad.y, quad.z, quad.w));
    }
  }
}
