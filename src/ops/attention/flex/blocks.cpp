#include "ops/attention/flex/blocks.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

// The functions take positions as int32, and a tile may overhang the end.
constexpr int64_t kMaxLength = int64_t{1} << 30;

constexpr int64_t kListThreads = 64;
constexpr int64_t kListTerminators = 2;  // TERMINATORS of blocks.glsl

View with_rank(View view, int rank) {
  while (view.rank() < rank) view = view.unsqueezed(0);
  return view;
}

void mark_list(Launch& launch, const BlockList& list, const View& states, bool is_full) {
  const View counts = with_rank(list.counts, 3);
  const View indices = with_rank(list.indices, 4);
  const auto fits = [&](const View& view, int rank) {
    return (view.dtype == DType::kInt32 || view.dtype == DType::kInt64) && view.rank() == rank &&
           view.sizes[0] == states.sizes[0] && view.sizes[1] == states.sizes[1] &&
           view.sizes[2] >= states.sizes[2];
  };
  expect(fits(counts, 3) && fits(indices, 4), "The block mask's tensors do not fit its queries");
  launch.read(is_full ? gpu::Name("full_counts") : "partial_counts", counts)
      .read(is_full ? gpu::Name("full_indices") : "partial_indices", indices)
      .set_indices(is_full ? gpu::Name("full_counts_strides") : "partial_counts_strides",
                   counts.strides)
      .set_indices(is_full ? gpu::Name("full_indices_strides") : "partial_indices_strides",
                   indices.strides)
      .set_index(is_full ? gpu::Name("full_capacity") : "partial_capacity", indices.sizes[3]);
}

void bind_mask_heads(Launch& launch, const Flex& flex) {
  launch.set_index("mask_batches", flex.block_states.sizes[0])
      .set_index("mask_heads", flex.block_states.sizes[1]);
}

}  // namespace

Dims block_state_sizes(const Attention& attention, const BlockMask& mask, const Dims& block_size) {
  const View counts = with_rank(mask.partial.counts, 3);
  expect(block_size.size() == 2 && block_size[0] > 0 && block_size[1] > 0 && counts.count() > 0,
         "The block mask has no blocks");
  if (std::max(attention.queries(), attention.keys()) > kMaxLength) {
    fail<Unsupported>("its sequences are longer than ", kMaxLength);
  }
  return {counts.sizes[0], counts.sizes[1], divide_up(attention.queries(), block_size[0]),
          divide_up(attention.keys(), block_size[1])};
}

void mark_blocks(Device& device, const BlockMask& mask, const View& states) {
  Launch launch(device, "ops/attention/flex/mark_blocks.comp");
  launch.label("attention_flex_blocks").threads(kListThreads);
  mark_list(launch, mask.partial, states, false);
  if (mask.full) mark_list(launch, *mask.full, states, true);
  launch.write("states", states)
      .set_divisor("heads", states.sizes[1])
      .set_divisor("query_blocks", states.sizes[2])
      .set_index("key_blocks", states.sizes[3])
      .run_groups(states.count() / states.sizes[3]);
}

bool has_mixed_tiles(const Attention& attention, const AttentionTiling& tiling) {
  const Flex& flex = *attention.flex;
  const bool is_transposed = tiling.pass == AttentionPass::kBackwardDKV;
  const int64_t queries = is_transposed ? tiling.columns : tiling.rows;
  const int64_t keys = is_transposed ? tiling.rows : tiling.columns;
  return (flex.block_queries % queries != 0 && flex.block_states.sizes[2] > 1) ||
         (flex.block_keys % keys != 0 && flex.block_states.sizes[3] > 1);
}

void bind_block_states(Launch& launch, const Flex& flex) {
  bind_mask_heads(launch, flex);
  launch.read("block_states", flex.block_states)
      .set_index("query_blocks", flex.block_states.sizes[2])
      .set_index("key_blocks", flex.block_states.sizes[3])
      .set_divisor("block_queries", std::min(flex.block_queries, kMaxLength))
      .set_divisor("block_keys", std::min(flex.block_keys, kMaxLength));
}

Scratch bind_tile_lists(Device& device, Launch& launch, const Attention& attention,
                        const AttentionTiling& tiling) {
  const Flex& flex = *attention.flex;
  const bool is_transposed = tiling.pass == AttentionPass::kBackwardDKV;
  const int64_t rows = is_transposed ? attention.keys() : attention.queries();
  const int64_t columns = is_transposed ? attention.queries() : attention.keys();
  const int64_t heads = flex.block_states.sizes[0] * flex.block_states.sizes[1];
  const int64_t row_tiles = divide_up(rows, tiling.rows);
  const int64_t column_tiles = divide_up(columns, tiling.columns);
  Scratch lists(device, DType::kUInt32, {heads, row_tiles, column_tiles + kListTerminators});

  Launch lister(device, "ops/attention/flex/list_tiles.comp");
  lister.label("attention_flex_tiles").threads(kListThreads);
  bind_block_states(lister, flex);
  lister.write("tile_lists", lists.view())
      .set_int("is_transposed", is_transposed)
      .set_index("rows", rows)
      .set_index("columns", columns)
      .set_index("tile_rows", tiling.rows)
      .set_index("tile_columns", tiling.columns)
      .set_divisor("row_tiles", row_tiles)
      .set_index("column_tiles", column_tiles)
      .run_groups(heads * row_tiles);

  launch.read("tile_lists", lists.view());
  if (has_mixed_tiles(attention, tiling)) {
    bind_block_states(launch, flex);
  } else {
    bind_mask_heads(launch, flex);
  }
  return lists;
}

}  // namespace pumice::ops
