// FlashAttention's GEMMs on matrix units (tensor cores), through VK_KHR_cooperative_matrix. This
// implements the interface in flash_common.glsl. Each subgroup keeps its rows of the row operand,
// and its accumulators, in fragments. It loads and stores them through its own staging buffer in
// shared memory.
#include "ops/core/matrix_units/matrix_units.glsl"

const uint SUBGROUPS = THREADS / SUBGROUP_SIZE;
const uint FRAGMENTS_DOWN = ROWS / SUBGROUPS / FRAGMENT_M;

// Fragments pass through the staging buffer CHUNK elements of the head dim at a time. A slot is one
// of the vectors that a thread copies.
const uint CHUNK = min(COLUMNS, 32);
const uint CHUNK_SLOTS = FRAGMENT_M * CHUNK / VECTOR_WIDTH / SUBGROUP_SIZE;

const uint VECTORS_PER_ROW = HEAD_DIM / VECTOR_WIDTH;
const uint TILE_VECTORS = COLUMNS * VECTORS_PER_ROW;
const uint TILE_SLOTS = (TILE_VECTORS + THREADS - 1) / THREADS;

// Pitches count 16-byte elements of `smem`, and are odd to avoid bank conflicts between a
// fragment's rows. When scores stay in registers, the staging buffers are idle during the main
// loop, so they overlap the column tiles.
const uint TILE_PITCH = VECTORS_PER_ROW + 1;
const uint TILE_SMEM_SIZE = 2 * COLUMNS * TILE_PITCH;
const uint STAGING_PITCH = (LAYOUT_THREADS_PER_ROW != 0 ? CHUNK : COLUMNS) / 4 + 1;
const uint STAGING_START = LAYOUT_THREADS_PER_ROW != 0 ? 0 : TILE_SMEM_SIZE;

shared uvec4 smem[max(TILE_SMEM_SIZE, STAGING_START + SUBGROUPS * FRAGMENT_M * STAGING_PITCH)];

FragmentA row_fragments[SCORE_GEMMS][FRAGMENTS_DOWN][HEAD_DIM / FRAGMENT_K];
Sums accumulators[OUTPUTS][FRAGMENTS_DOWN][HEAD_DIM / FRAGMENT_N];
uvec4 prefetched[2][TILE_SLOTS];  // the next tile, loaded during this one's GEMMs

uint subgroup_row() { return gl_SubgroupID * FRAGMENTS_DOWN * FRAGMENT_M; }

uint staging_index(uint row) {
  return STAGING_START + (gl_SubgroupID * FRAGMENT_M + row) * STAGING_PITCH;
}

uint tile_index(uint gemm, uint column, uint dim) {
  return (gemm * COLUMNS + column) * TILE_PITCH + dim / VECTOR_WIDTH;
}

// The row (x) and the head dim offset (y) of a vector that this thread copies for a chunk.
uvec2 chunk_slot(uint slot) {
  const uint vec = slot * SUBGROUP_SIZE + gl_SubgroupInvocationID;
  return uvec2(vec / (CHUNK / VECTOR_WIDTH), vec % (CHUNK / VECTOR_WIDTH) * VECTOR_WIDTH);
}

// The column (x) and the head dim offset (y) of a vector that this thread copies for a tile.
uvec2 tile_slot(uint slot) {
  const uint thread = local_index();
  if (THREADS % VECTORS_PER_ROW == 0) {
    return uvec2(thread / VECTORS_PER_ROW + slot * (THREADS / VECTORS_PER_ROW),
                 thread % VECTORS_PER_ROW * VECTOR_WIDTH);
  }
  const uint vec = slot * THREADS + thread;
  return uvec2(vec / VECTORS_PER_ROW, vec % VECTORS_PER_ROW * VECTOR_WIDTH);
}

bool has_tile_slot(uint slot) { return TILE_VECTORS % THREADS == 0 || tile_slot(slot).x < COLUMNS; }

void load_row_fragments(uint gemm, uint i) {
  uvec4 vectors[HEAD_DIM / CHUNK][CHUNK_SLOTS];
  UNROLLED(chunk, HEAD_DIM / CHUNK) {
    UNROLLED(slot, CHUNK_SLOTS) {
      const uvec2 at = chunk_slot(slot) + uvec2(subgroup_row() + i * FRAGMENT_M, chunk * CHUNK);
      vectors[chunk][slot] = read_row(gemm, at.x, at.y);
    }
  }
  UNROLLED(chunk, HEAD_DIM / CHUNK) {
    subgroupBarrier();
    UNROLLED(slot, CHUNK_SLOTS) {
      smem[staging_index(chunk_slot(slot).x) + chunk_slot(slot).y / VECTOR_WIDTH] =
          vectors[chunk][slot];
    }
    subgroupBarrier();
    UNROLLED(k, CHUNK / FRAGMENT_K) {
      FragmentA fragment;
      coopMatLoad(fragment, smem, staging_index(0) + k * FRAGMENT_K / VECTOR_WIDTH, STAGING_PITCH,
                  BY_ROWS);
      row_fragments[gemm][i][chunk * CHUNK / FRAGMENT_K + k] = fragment;
    }
  }
}

void begin_rows() {
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(gemm, SCORE_GEMMS) load_row_fragments(gemm, i);
    UNROLLED(output_index, OUTPUTS) {
      UNROLLED(j, HEAD_DIM / FRAGMENT_N) accumulators[output_index][i][j] = Sums(0.0);
    }
  }
}

// After the last tile, this prefetches out-of-range columns, which read as zero. Branching around
// the loads instead would cost a copy of every prefetch register.
void prefetch_tile(index_t first, index_t end) {
  first = first < end ? first : column_count();
  UNROLLED(gemm, 2) {
    UNROLLED(slot, TILE_SLOTS) {
      const uvec2 at = tile_slot(slot);
      if (has_tile_slot(slot)) prefetched[gemm][slot] = read_column(gemm, first + at.x, at.y);
    }
  }
}

void begin_columns(index_t end) { prefetch_tile(first_column, end); }

void tile_to_shared(index_t end) {
  UNROLLED(gemm, 2) {
    UNROLLED(slot, TILE_SLOTS) {
      const uvec2 at = tile_slot(slot);
      if (has_tile_slot(slot)) smem[tile_index(gemm, at.x, at.y)] = prefetched[gemm][slot];
    }
  }
  prefetch_tile(first_column + COLUMNS, end);
}

void store_in_staging(Sums fragment, uint j) {
  coopMatStore(fragment, smem, staging_index(0) + j * FRAGMENT_N / 4, STAGING_PITCH, BY_ROWS);
}

#if LAYOUT_THREADS_PER_ROW
#include "ops/attention/scores_in_registers.glsl"
#else
#include "ops/attention/scores_in_shared_memory.glsl"
#endif

void write_chunk(uint output_index, uint first_row, uint first_dim, float factor) {
  [[dont_unroll]] for (uint slot = 0; slot < CHUNK_SLOTS; ++slot) {
    const uvec2 at = chunk_slot(slot);
    float values[VECTOR_WIDTH];
    UNROLLED(quad, VECTOR_WIDTH / 4) {
      const vec4 four = uintBitsToFloat(smem[staging_index(at.x) + at.y / 4 + quad]) * factor;
      UNROLLED(lane, 4) values[quad * 4 + lane] = four[lane];
    }
    write_vector(output_index, first_row + at.x, first_dim + at.y, values);
  }
}

void store_accumulators(uint output_index, float factor) {
  barrier();
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(chunk, HEAD_DIM / CHUNK) {
      subgroupBarrier();
      UNROLLED(j, CHUNK / FRAGMENT_N) {
        store_in_staging(accumulators[output_index][i][chunk * CHUNK / FRAGMENT_N + j], j);
      }
      subgroupBarrier();
      write_chunk(output_index, subgroup_row() + i * FRAGMENT_M, chunk * CHUNK, factor);
    }
  }
}
