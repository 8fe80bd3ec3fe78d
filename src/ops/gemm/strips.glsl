// How cooperative.comp stores its sums. Which thread holds which element of a fragment is unknown,
// so they go through shared memory, a strip of fragments at a time. The layers are added up there.
const uint RUNS_IN_ROW = PART_COLUMNS / OUTPUT_RUN;
const uint STRIP_RUNS = FRAGMENT_M * RUNS_IN_ROW;
const uint STRIP_THREADS = LAYERS * SUBGROUP_SIZE;

// An epilogue's loads overlap only within an unrolled loop, but its code may be long.
const uint RUNS_AT_ONCE = clamp(STRIP_RUNS / STRIP_THREADS, 1, 4);

void wait_for_layers() {
#if LAYERS > 1
  barrier();
#else
  subgroupBarrier();
#endif
}

void share_strip(uint strip) {
  wait_for_layers();
  UNROLLED(i, FRAGMENTS_DOWN) {
    if (i != strip) continue;
    UNROLLED(j, FRAGMENTS_ACROSS) {
      const uint cell = gl_SubgroupID * STRIP_CELLS + j * FRAGMENT_N / CELL_WORDS;
      coopMatStore(sums[i][j], cells, cell, STRIP_PITCH, BY_ROWS);
    }
  }
  wait_for_layers();
}

// The row (x) and the column (y) at which a run starts.
uvec2 place_in_strip(uint run) { return uvec2(run / RUNS_IN_ROW, run % RUNS_IN_ROW * OUTPUT_RUN); }

void read_run(uvec2 at, out float values[OUTPUT_RUN]) {
  const uint first = part() * STRIP_CELLS + at.x * STRIP_PITCH + at.y / CELL_WORDS;
  UNROLLED(i, OUTPUT_RUN) {
    const uint word = (OUTPUT_RUN < CELL_WORDS ? at.y + i : i) % CELL_WORDS;
    values[i] = uintBitsToFloat(cells[first + i / CELL_WORDS][word]);
    UNROLLED(other, LAYERS - 1) {
      const uint cell = first + (other + 1) * PARTS * STRIP_CELLS + i / CELL_WORDS;
      values[i] += uintBitsToFloat(cells[cell][word]);
    }
  }
}

void store_strip(index_t batch, index_t first_row, index_t first_column) {
  const uint first_run = layer() * SUBGROUP_SIZE + gl_SubgroupInvocationID;
  float values[OUTPUT_RUN];
#if STORES_RUNS
  if (RUNS_AT_ONCE > 1 && first_row + FRAGMENT_M <= args.rows &&
      first_column + PART_COLUMNS <= args.columns) {
    [[dont_unroll]] for (uint run = 0; run < STRIP_RUNS; run += RUNS_AT_ONCE * STRIP_THREADS) {
      UNROLLED(i, RUNS_AT_ONCE) {
        const uvec2 at = place_in_strip(first_run + run + i * STRIP_THREADS);
        read_run(at, values);
        store_whole_run(batch, first_row + at.x, first_column + at.y, values);
      }
    }
    return;
  }
#endif
  [[dont_unroll]] for (uint run = first_run; run < STRIP_RUNS; run += STRIP_THREADS) {
    const uvec2 at = place_in_strip(run);
    read_run(at, values);
    store_sums(batch, first_row + at.x, first_column + at.y, values);
  }
}
