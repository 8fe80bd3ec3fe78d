// For cooperative.glsl, where it is unknown which thread holds which element of a fragment. Scores
// and weights pass through the subgroup's strip of shared memory.
#if IS_SOFTWARE
#define ACROSS_TILE(i, count) [[dont_unroll]] for (uint i = 0; i < (count); ++i)
#else
#define ACROSS_TILE(i, count) UNROLLED(i, count)
#endif

#define TEAM (SUBGROUP_SIZE / FRAGMENT_M)
#define TEAM_STRIDE FRAGMENT_M
const uint LINES = 1;
const uint SPAN = COLUMNS / TEAM;
#define Block float[LINES][SPAN]

uint block_row(uint i) { return subgroup_row() + gl_SubgroupInvocationID % FRAGMENT_M; }
uint block_column(uint j) { return gl_SubgroupInvocationID / FRAGMENT_M * SPAN + j; }

uint own_strip_row() { return in_strip(gl_SubgroupInvocationID % FRAGMENT_M); }

void multiply(uint product, out Block block) {
  subgroupBarrier();
  ACROSS_TILE(j, COLUMNS / FRAGMENT_N) {
    Sums part = Sums(0.0);
    UNROLLED(k, WIDTH / FRAGMENT_K) {
      FragmentB columns;
      coopMatLoad(columns, cells, in_tile(product, j * FRAGMENT_N, k * FRAGMENT_K), TILE_PITCH,
                  BY_COLUMNS);
      part = coopMatMulAdd(own[product][0][k], columns, part);
    }
    store_in_strip(part, j);
  }
  subgroupBarrier();
  UNROLLED(quad, SPAN / 4) {
    const vec4 four = uintBitsToFloat(cells[own_strip_row() + block_column(0) / 4 + quad]);
    UNROLLED(lane, 4) block[0][quad * 4 + lane] = four[lane];
  }
}

// The weights are rounded to 16 bits here, as the matrix units need.
void accumulate(uint output_number, Block block, uint product) {
  subgroupBarrier();
  UNROLLED(run, SPAN / VECTOR_WIDTH) {
    uvec4 words = uvec4(0);
    UNROLLED(pair, VECTOR_WIDTH / 2) {
      const uint j = run * VECTOR_WIDTH + pair * 2;
      encode_pair_dst(words, pair, block[0][j], block[0][j + 1]);
    }
    cells[own_strip_row() + block_column(0) / VECTOR_WIDTH + run] = words;
  }
  subgroupBarrier();
  ACROSS_TILE(k, COLUMNS / FRAGMENT_K) {
    FragmentA weights;
    coopMatLoad(weights, cells, in_strip(0) + k * FRAGMENT_K / VECTOR_WIDTH, STRIP_PITCH, BY_ROWS);
    UNROLLED(j, WIDTH / FRAGMENT_N) {
      FragmentB columns;
      coopMatLoad(columns, cells, in_tile(product, k * FRAGMENT_K, j * FRAGMENT_N), TILE_PITCH,
                  BY_ROWS);
      sums[output_number][0][j] = coopMatMulAdd(weights, columns, sums[output_number][0][j]);
    }
  }
}

void rescale(float factors[LINES]) {
  subgroupBarrier();
  for (uint quad = block_column(0) / SPAN; quad < FRAGMENT_N / 4; quad += TEAM) {
    cells[own_strip_row() + quad] = uvec4(floatBitsToUint(factors[0]));
  }
  subgroupBarrier();
  Sums repeated;
  coopMatLoad(repeated, cells, in_strip(0), STRIP_PITCH, BY_ROWS);
  UNROLLED(j, WIDTH / FRAGMENT_N) sums[0][0][j] = sums[0][0][j] * repeated;
}
