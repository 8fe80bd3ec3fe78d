// Attention dropout. The keep mask is never stored in device memory: each pass regenerates it with
// Philox. One 128-bit Philox block decides eight keys of one query, and the bits go through shared
// memory, so that every tile size and every pass gets the same mask.
#if HAS_DROPOUT
#include "ops/random/philox.glsl"

const uint KEYS_PER_PHILOX_BLOCK = 8;
const uint KEYS_PER_WORD = 16;
const uint KEEP_MASK_WORDS = TILE_KEYS / KEYS_PER_WORD * TILE_QUERIES;

shared uint keep_mask[KEEP_MASK_WORDS];

// Fills keep_mask for the current tile. Call it between two barriers.
void draw_dropout() {
  for (uint word = local_index(); word < KEEP_MASK_WORDS; word += THREADS) {
    const uint64_t query = query_index(first_query() + word % TILE_QUERIES);
    const index_t key = first_key() + word / TILE_QUERIES * KEYS_PER_WORD;
    uint bits = 0;
    UNROLLED(block, KEYS_PER_WORD / KEYS_PER_PHILOX_BLOCK) {
      const uvec4 random = philox(args.philox_seed, args.philox_offset,
                                  query << 32 | key / KEYS_PER_PHILOX_BLOCK + block);
      UNROLLED(lane, KEYS_PER_PHILOX_BLOCK) {
        const uint random16 = bitfieldExtract(random[lane / 2], int(lane % 2 * 16), 16);
        bits |= uint(random16 >= args.dropout_threshold) << block * KEYS_PER_PHILOX_BLOCK + lane;
      }
    }
    keep_mask[word] = bits;
  }
}

void apply_dropout(inout ThreadTile tile) {
  FOR_THREAD_TILE(i, j) {
    const uvec2 pair = query_and_key(i, j);
    const uint bits = keep_mask[pair.y / KEYS_PER_WORD * TILE_QUERIES + pair.x];
    if ((bits >> pair.y % KEYS_PER_WORD & 1) == 0) tile[i][j] = 0;
  }
}

float dropout_scale() { return args.dropout_scale; }
#else
void draw_dropout() {}
void apply_dropout(inout ThreadTile tile) {}
float dropout_scale() { return 1; }
#endif
