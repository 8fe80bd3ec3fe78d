// The tiles of both column operands that gemm_cooperative.glsl keeps in shared memory, and their
// prefetch into registers. A slot is one of the vectors that a thread copies.
//
// A score GEMM's k runs along the head dim, as the operands do in memory. An output GEMM's runs
// along the columns. Only NVIDIA can transpose as it loads a fragment; others would gather it two
// bytes at a time, so with TRANSPOSES_TILES the output GEMMs get a transposed copy.
const uint VECTORS_PER_ROW = HEAD_DIM / VECTOR_WIDTH;

// Transposing stores words, so a thread takes the same vector of two neighbouring columns.
const uint PAIRING = 1 + TRANSPOSES_TILES;
const uint TILE_UNITS = COLUMNS / PAIRING * VECTORS_PER_ROW;
const uint TILE_SLOTS = (TILE_UNITS + THREADS - 1) / THREADS * PAIRING;

// Pitches count 16-byte elements, and are odd to avoid bank conflicts between a fragment's rows.
const uint TILE_PITCH = VECTORS_PER_ROW + 1;
const uint TRANSPOSED_PITCH = COLUMNS / VECTOR_WIDTH + 1;
const uint STRAIGHT_TILES = TRANSPOSES_TILES != 0 ? SCORE_GEMMS : 2;
const uint TRANSPOSED_START = STRAIGHT_TILES * COLUMNS * TILE_PITCH;
const uint TILES_SIZE = TRANSPOSED_START + TRANSPOSES_TILES * OUTPUTS * HEAD_DIM * TRANSPOSED_PITCH;

// When scores stay in registers, the staging buffers are idle during the main loop, so they overlap
// the tiles.
const uint STAGING_START = LAYOUT_THREADS_PER_ROW != 0 ? 0 : TILES_SIZE;

shared uvec4 smem[max(TILES_SIZE, STAGING_START + STAGING_SIZE)];

uvec4 prefetched[2][TILE_SLOTS];  // the next tile, loaded during this one's GEMMs

uint tile_index(uint gemm, uint column, uint dim) {
  return (gemm * COLUMNS + column) * TILE_PITCH + dim / VECTOR_WIDTH;
}

uint transposed_index(uint gemm, uint column, uint dim) {
  return TRANSPOSED_START + ((gemm - FIRST_OUTPUT_GEMM) * HEAD_DIM + dim) * TRANSPOSED_PITCH +
         column / VECTOR_WIDTH;
}

// The column (x) and the head dim offset (y) of a slot.
uvec2 tile_slot(uint slot) {
  const uint thread = local_index();
  if (TRANSPOSES_TILES != 0) {
    // Neighbouring threads take neighbouring pairs, so that their words fall in different banks.
    const uint PAIRS = COLUMNS / 2;
    return uvec2(thread % PAIRS * 2 + slot % 2,
                 (thread / PAIRS + slot / 2 * (THREADS / PAIRS)) * VECTOR_WIDTH);
  }
  if (THREADS % VECTORS_PER_ROW == 0) {
    return uvec2(thread / VECTORS_PER_ROW + slot * (THREADS / VECTORS_PER_ROW),
                 thread % VECTORS_PER_ROW * VECTOR_WIDTH);
  }
  const uint vec = slot * THREADS + thread;
  return uvec2(vec / VECTORS_PER_ROW, vec % VECTORS_PER_ROW * VECTOR_WIDTH);
}

bool has_tile_slot(uint slot) {
  return TILE_UNITS % THREADS == 0 || slot / PAIRING * THREADS + local_index() < TILE_UNITS;
}

// After the last tile, this prefetches out-of-range columns, which read as zero. Branching around
// the loads instead would cost a copy of every prefetch register.
void prefetch_tile(index_t first, index_t end) {
  first = first < end ? first : column_count();
  UNROLLED(gemm, 2) {
    UNROLLED(slot, TILE_SLOTS) {
      const uvec2 at = tile_slot(slot);
      if (has_tile_slot(slot))
        prefetched[gemm][slot] = read_unmasked(column_operand(gemm), first + at.x, at.y);
    }
  }
}

// RDNA 3's two halves of a subgroup hold alternate rows of an accumulator. Dealing the columns out
// in that order gives each half eight in a row.
uint straight_place(uint column) {
  return LAYOUT_IS_REPLICATED != 0 ? column / 16 * 16 + column % 8 * 2 + column / 8 % 2 : column;
}

void begin_columns(index_t end) { prefetch_tile(first_column, end); }
void tile_barrier() { barrier(); }

void tile_to_shared(index_t end) {
  UNROLLED(gemm, 2) {
    uvec4 elements[TILE_SLOTS];
    UNROLLED(slot, TILE_SLOTS) {
      if (!has_tile_slot(slot)) continue;
      const uvec2 at = tile_slot(slot);
      elements[slot] = to_elements(
          prefetched[gemm][slot] & range_mask(column_operand(gemm), first_column + at.x, at.y),
          column_operand(gemm));
      if (gemm < STRAIGHT_TILES)
        smem[tile_index(gemm, straight_place(at.x), at.y)] = elements[slot];
      if (slot % PAIRING == 0 || gemm - FIRST_OUTPUT_GEMM >= OUTPUTS) continue;
      UNROLLED(quad, 2) {
        const uvec4 words = interleaved(elements[slot & ~1u], elements[slot], quad);
        UNROLLED(lane, 4) {
          smem[transposed_index(gemm, at.x, at.y + quad * 4 + lane)][at.x / 2 % 4] = words[lane];
        }
      }
    }
  }
  prefetch_tile(NEXT_COLUMN, end);
}
