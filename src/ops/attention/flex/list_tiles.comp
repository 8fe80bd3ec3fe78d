// A workgroup lists, in order, the tiles of one tile of rows that touch a block which is not empty.
// A thread looks at one tile at a time.
#include "ops/attention/flex/blocks.glsl"

const uint WORDS = THREADS / 32;

shared uint listed[WORDS];  // a bit for each thread

// The lowest (x) and the highest (y) state among a tile's blocks.
uvec2 states_of_tile(index_t mask_head, index_t first_row, index_t first_column) {
  uvec2 first = uvec2(first_row, first_column);
  uvec2 last = uvec2(min(first_row + args.tile_rows, args.rows),
                     min(first_column + args.tile_columns, args.columns)) -
               1;
  if (args.is_transposed != 0) first = first.yx, last = last.yx;
  uvec2 range = uvec2(FULL_BLOCK, EMPTY_BLOCK);
  for (index_t query_block = quotient(first.x, args.block_queries);
       query_block <= quotient(last.x, args.block_queries); ++query_block) {
    for (index_t key_block = quotient(first.y, args.block_keys);
         key_block <= quotient(last.y, args.block_keys); ++key_block) {
      const uint state = state_of_block(mask_head, query_block, key_block);
      range = uvec2(min(range.x, state), max(range.y, state));
    }
  }
  return range;
}

void main() {
  index_t mask_head = group_index();
  const index_t first_row = take_remainder(mask_head, args.row_tiles) * args.tile_rows;
  const uint thread = local_index();
  const index_t list_end = (group_index() + 1) * (args.column_tiles + TERMINATORS);
  index_t place = group_index() * (args.column_tiles + TERMINATORS);
  for (index_t first = 0; first < args.column_tiles; first += THREADS) {
    if (thread < WORDS) listed[thread] = 0;
    barrier();
    const index_t column = (first + thread) * args.tile_columns;
    uvec2 states = uvec2(EMPTY_BLOCK);
    if (column < args.columns) states = states_of_tile(mask_head, first_row, column);
    if (states.y != EMPTY_BLOCK) atomicOr(listed[thread / 32], 1u << thread % 32);
    barrier();
    uint before = bitCount(listed[thread / 32] & (1u << thread % 32) - 1), total = 0;
    UNROLLED(word, WORDS) {
      const uint count = bitCount(listed[word]);
      before += word < thread / 32 ? count : 0;
      total += count;
    }
    if (states.y != EMPTY_BLOCK)
      store(tile_lists, place + before, column + (states.x != FULL_BLOCK ? NEEDS_MASK : 0));
    place += total;
    barrier();
  }
  // A loop over an empty list still makes one turn, and so reads one entry further.
  if (thread <= TERMINATORS && place + thread < list_end)
    store(tile_lists, place + thread, args.column_tiles * args.tile_columns);
}
