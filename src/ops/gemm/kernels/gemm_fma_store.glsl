// The epilogue of gemm_fma.comp, which stores a thread tile one 4 x 4 block at a time.

void store_block(Tile tile, uint block, T values[4][4]) {
  const uvec2 at =
      first_block() + uvec2(block / BLOCKS_N * THREADS_M, block % BLOCKS_N * THREADS_N);
  const index_t row = tile.row + at.x * 4, column = tile.column + at.y * 4;
#if STORES_VECTORS && defined(dst_IS_FUSED)
  // With no branch between its rows, their loads can overlap.
  if (row + 4 <= END_ROW && column + 4 <= args.n) {
    UNROLLED(i, 4) store_whole_vector(tile.output_batch, row + i, column, values[i]);
    return;
  }
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
    store_elements(tile.output_batch, row + i, column, values[0]);
    UNROLLED(rest, 3) values[rest] = values[rest + 1];
  }
#else
  UNROLLED(i, 4) store_elements(tile.output_batch, row + i, column, values[i]);
#endif
}

void read_block(uint block, inout T values[4][4]) {
  UNROLLED(i, 4) {
    UNROLLED(j, 4) values[i][j] = totals[block / BLOCKS_N * 4 + i][block % BLOCKS_N * 4 + j];
  }
}

// A copy of a fused epilogue for each block would be too long to unroll, which would put the sums
// in memory throughout the main loop.
void store_tile(Tile tile) {
  T values[4][4];
#ifdef dst_IS_FUSED
  [[dont_unroll]] for (uint block = 0; block < BLOCKS_M * BLOCKS_N; ++block) {
    read_block(0, values);
    UNROLLED(other, BLOCKS_M * BLOCKS_N - 1) {
      if (other + 1 == block) read_block(other + 1, values);
    }
    store_block(tile, block, values);
  }
#else
  UNROLLED(block, BLOCKS_M * BLOCKS_N) {
    read_block(block, values);
    store_block(tile, block, values);
  }
#endif
}
