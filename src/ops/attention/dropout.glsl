// Which weights of a tile are kept. A block of Philox's output decides for eight keys of one query,
// and the choices go through shared memory, so that every tiling and either pass agrees on them.
#if HAS_DROPOUT
#include "ops/random/philox.glsl"

const uint KEYS_IN_BLOCK = 8;
const uint KEYS_IN_WORD = 16;
const uint KEPT_WORDS = TILE_KEYS / KEYS_IN_WORD * TILE_QUERIES;

shared uint kept_bits[KEPT_WORDS];

// Called between two barriers.
void draw_dropout() {
  for (uint word = local_index(); word < KEPT_WORDS; word += THREADS) {
    const uint64_t query = query_number(first_query() + word % TILE_QUERIES);
    const index_t key = first_key() + word / TILE_QUERIES * KEYS_IN_WORD;
    uint bits = 0;
    UNROLLED(block, KEYS_IN_WORD / KEYS_IN_BLOCK) {
      const uvec4 random =
          philox(args.philox_seed, args.philox_offset, query << 32 | key / KEYS_IN_BLOCK + block);
      UNROLLED(lane, KEYS_IN_BLOCK) {
        const uint chance = bitfieldExtract(random[lane / 2], int(lane % 2 * 16), 16);
        bits |= uint(chance >= args.dropout_threshold) << block * KEYS_IN_BLOCK + lane;
      }
    }
    kept_bits[word] = bits;
  }
}

void drop(inout Block block) {
  FOR_BLOCK(i, j) {
    const uvec2 pair = pair_at(i, j);
    const uint bits = kept_bits[pair.y / KEYS_IN_WORD * TILE_QUERIES + pair.x];
    if ((bits >> pair.y % KEYS_IN_WORD & 1) == 0) block[i][j] = 0;
  }
}

float dropout_scale() { return args.dropout_scale; }
#else
void draw_dropout() {}
void drop(inout Block block) {}
float dropout_scale() { return 1; }
#endif
