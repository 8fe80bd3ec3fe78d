// The states of blocks, and the entries of tile lists. See blocks.h.
const uint EMPTY_BLOCK = 0, PARTIAL_BLOCK = 1, FULL_BLOCK = 2;

// An entry is a tile's first column, plus NEEDS_MASK unless all of its blocks are full. After a
// list's last tile come the first column past all tiles, and then at least one more such entry.
const uint NEEDS_MASK = 1;
const uint TERMINATORS = 2;

#ifdef block_states_DTYPE
uint state_of_block(index_t mask_head, index_t query_block, index_t key_block) {
  return load(block_states,
              (mask_head * args.query_blocks + query_block) * args.key_blocks + key_block);
}
#endif
