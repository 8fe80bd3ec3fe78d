// Which probabilities attention's dropout keeps. The mask is never stored in device memory: every
// kernel and every pass regenerates it, one 128-bit Philox block for eight keys of one query.
const uint KEYS_PER_PHILOX_BLOCK = 8;

#if HAS_DROPOUT
#include "ops/random/philox.glsl"

#ifdef philox_state_DTYPE
#define DROPOUT_SEED uint64_t(load(philox_state, 0))
#define DROPOUT_OFFSET uint64_t(load(philox_state, 1))
#else
#define DROPOUT_SEED args.philox_seed
#define DROPOUT_OFFSET args.philox_offset
#endif

// A bit for each key of the block. `query` counts over all batches and heads.
uint keep_bits(index_t query, index_t block) {
  const uvec4 random = philox(DROPOUT_SEED, DROPOUT_OFFSET, uint64_t(query) << 32 | block);
  uint bits = 0;
  UNROLLED(lane, KEYS_PER_PHILOX_BLOCK) {
    const uint random16 = bitfieldExtract(random[lane / 2], int(lane % 2 * 16), 16);
    bits |= uint(random16 >= args.dropout_threshold) << lane;
  }
  return bits;
}

float dropout_scale() { return args.dropout_scale; }
#else
uint keep_bits(index_t query, index_t block) { return 0xFF; }
float dropout_scale() { return 1; }
#endif
