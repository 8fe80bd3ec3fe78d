// Undoes the scaling of a strip of accumulators in shared memory, and recomputes in float32 any
// result that underflow may have spoilt. See scaling.h. A thread takes 4 x 4 blocks of the strip.
const uint BLOCKS_PER_ROW = SUBTILE_N / 4;
const uint STRIP_BLOCKS = FRAGMENT_M / 4 * BLOCKS_PER_ROW;

void load_row_scales(Tile tile) {
  const index_t first = tile.output_batch * (args.m + args.n);
#ifdef OFFSETS_ALONG_M
  // A tile past the last group has no matrix, and so no scales of B.
  const index_t first_of_b = tile.batch_of_b * (args.m + args.n) + args.m;
  const index_t columns = tile.end_k > 0 ? args.n : 0;
#else
  const index_t first_of_b = first + args.m;
  const index_t columns = args.n;
#endif
  for (uint i = gl_LocalInvocationID.x; i < TILE_M; i += THREADS) {
    const index_t row = tile.row + i;
    row_scales_a[i] = row < END_ROW ? load(row_scales, first + row) : ROW_DECIDES;
  }
  for (uint i = gl_LocalInvocationID.x; i < TILE_N; i += THREADS) {
    const index_t row = tile.column + i;
    row_scales_b[i] = row < columns ? load(row_scales, first_of_b + row) : ROW_DECIDES;
  }
  barrier();
}

// Returns element k of four adjacent rows, or zeros past the end of K.
#define DEFINE_READ_COLUMN(side)                                                 \
  vec4 read_column_##side(Position_##side rows[4], index_t k, index_t end_k) {   \
    vec4 column;                                                                 \
    UNROLLED(i, 4) {                                                             \
      column[i] = side##_LOAD_MODE == VECTOR_ALONG_MN                            \
                      ? decode_lane(side, read_##side(rows[0], k, end_k, 4), i)  \
                      : decode_lane(side, read_##side(rows[i], k, end_k, 1), 0); \
    }                                                                            \
    return column;                                                               \
  }
DEFINE_READ_COLUMN(a)
#ifdef BLOCK_BYTES
vec4 read_column_b(Position_b rows[4], index_t k, index_t end_k) {
  vec4 column = vec4(0);
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
    const Position_b row = Position_b(rows[0].first_row, min(rows[0].mn + i, rows[3].mn));
    column = vec4(column.yzw, read_weight(row, min(k, end_k - 1)));
  }
  return k < end_k ? column : vec4(0);
}
#else
DEFINE_READ_COLUMN(b)
#endif

// The whole subgroup computes the block at `at` in the tile, and its thread `owner` stores it.
void recompute_block(Tile tile, uvec2 at, uint owner, uint cell) {
  Position_a a_rows[4];
  Position_b b_rows[4];
  vec4 sums[4];
  UNROLLED(i, 4) {
    a_rows[i] = locate_mn_a(tile.batch, min(tile.row + at.x + i, args.m - 1));
    b_rows[i] = locate_mn_b(tile.batch_of_b, min(tile.column + at.y + i, args.n - 1));
    sums[i] = vec4(0);
  }
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += SUBGROUP_SIZE) {
    const vec4 a_column = read_column_a(a_rows, k + gl_SubgroupInvocationID, tile.end_k);
    const vec4 b_column = read_column_b(b_rows, k + gl_SubgroupInvocationID, tile.end_k);
    UNROLLED(i, 4) sums[i] += a_column[i] * b_column;
  }
  UNROLLED(i, 4) {
    const vec4 total = subgroupAdd(sums[i]);
    if (gl_SubgroupInvocationID == owner) cells[cell + i * STRIP_PITCH] = floatBitsToUint(total);
  }
}

// Scaled, an element that underflows is off by this much at most, and meets one below 2^16.
const float UNDERFLOW_ERROR = HAS_FLOAT16_DENORMALS != 0 ? exp2(-25.0) : exp2(-14.0);

// A sum is trusted if both operands together cannot have put it off by 2^-10 of itself.
const float TRUSTED_PER_K = 2 * UNDERFLOW_ERROR * exp2(16.0 + 10.0);

// Returns whether a result is in doubt. So is a NaN: an infinity may have met a false zero.
bool unscale_block(uvec2 at, uint cell, float trusted) {
  uvec4 column_states;
  vec4 column_roots;
  UNROLLED(j, 4) {
    column_states[j] = state_of(row_scales_b[at.y + j]);
    column_roots[j] = inverse_root_of(row_scales_b[at.y + j]);
  }
  const uint any_column = column_states.x | column_states.y | column_states.z | column_states.w;
  bool is_in_doubt = false;
  UNROLLED(i, 4) {
    const vec4 sums = uintBitsToFloat(cells[cell + i * STRIP_PITCH]);
    const uint of_row = row_scales_a[at.x + i];
    if (((state_of(of_row) | any_column) & ROW_UNDERFLOWS) != 0) {
      UNROLLED(j, 4) {
        const bool may_be_off = state_of(of_row) * column_states[j] >= ROW_UNDERFLOWS;
        const bool is_large = abs(sums[j]) >= trusted;
        is_in_doubt = is_in_doubt || (may_be_off && !is_large);
      }
    }
    const vec4 roots = inverse_root_of(of_row) * column_roots;
    precise vec4 unscaled = sums * roots * roots;
    cells[cell + i * STRIP_PITCH] = floatBitsToUint(unscaled);
  }
  return is_in_doubt;
}

uvec2 coord_of_block(uint strip, uint block) {
  return uvec2(subgroup_tile_row() + strip * FRAGMENT_M + block / BLOCKS_PER_ROW * 4,
               subgroup_tile_column() + block % BLOCKS_PER_ROW * 4);
}

void unscale_strip(Tile tile, uint strip) {
  const float trusted = TRUSTED_PER_K * float(tile.end_k - tile.first_k);
  [[dont_unroll]] for (uint first = 0; first < STRIP_BLOCKS; first += SUBGROUP_SIZE) {
    const uint block = first + gl_SubgroupInvocationID;
    const uint cell = gl_SubgroupID * STRIP_CELLS + block / BLOCKS_PER_ROW * 4 * STRIP_PITCH +
                      block % BLOCKS_PER_ROW;
    bool is_in_doubt =
        block < STRIP_BLOCKS && unscale_block(coord_of_block(strip, block), cell, trusted);
    [[dont_unroll]] while (subgroupAny(is_in_doubt)) {
      const uint owner = subgroupBallotFindLSB(subgroupBallot(is_in_doubt));
      recompute_block(tile, coord_of_block(strip, first + owner), owner, cell);
      is_in_doubt = is_in_doubt && gl_SubgroupInvocationID != owner;
    }
  }
  subgroupBarrier();
}
