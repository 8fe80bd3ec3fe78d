// Turns FlexAttention's block mask into what the kernels read: a state for each block, and for each
// tile of rows the list of the tiles of columns that it must visit.
#pragma once

#include "ops/attention/flex/flex.h"
#include "ops/attention/tile_sizes.h"

namespace pumice::ops {

// For each block of queries, how many blocks of keys are listed, and which.
struct BlockList {
  View counts;   // ([batch,] [head,] block of queries)
  View indices;  // the same, and then the place in the list
};

// Blocks that are in neither list are empty.
struct BlockMask {
  BlockList partial;              // the mask function decides each score
  std::optional<BlockList> full;  // all scores count
};

// (batch, head, block of queries, block of keys). The attention's batches and heads wrap round.
Dims block_state_sizes(const Attention& attention, const BlockMask& mask, const Dims& block_size);

// `states` is contiguous uint8. Entries of the lists that name no block are ignored.
void mark_blocks(Device& device, const BlockMask& mask, const View& states);

// Whether a tile of the scores may lie in more than one block.
bool has_mixed_tiles(const Attention& attention, const AttentionTiling& tiling);

// Binds what blocks.glsl needs to look up the state of a score's block.
void bind_block_states(Launch& launch, const Flex& flex);

// Binds what tile_walk.glsl needs. The result must live until the launch has been run.
Scratch bind_tile_lists(Device& device, Launch& launch, const Attention& attention,
                        const AttentionTiling& tiling);

}  // namespace pumice::ops
