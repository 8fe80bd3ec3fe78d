// FlexAttention in flash_decode.comp. The splits share the keys from the first block that is not
// empty to the last. The keys of an empty block between those are not read.
#include "ops/attention/flex/masking.glsl"

index_t first_used_key;  // which is read in place of such a key

void narrow_to_blocks(index_t query, out index_t begin, out index_t end) {
  const index_t query_block = quotient(query, args.block_queries);
  uint first = ~0u, past = 0;
  for (uint block = gl_SubgroupInvocationID; block < args.key_blocks; block += SUBGROUP_SIZE) {
    const bool is_used =
        state_of_block(mask_head_of(query_head), query_block, block) != EMPTY_BLOCK;
    first = is_used ? min(first, block) : first;
    past = is_used ? block + 1 : past;
  }
  past = subgroupMax(past);
  first_used_key = begin = min(subgroupMin(first), past) * args.block_keys.value;
  end = min(past * args.block_keys.value, args.keys);
}
