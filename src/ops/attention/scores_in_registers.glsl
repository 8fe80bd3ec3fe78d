// For cooperative.glsl, where it is known which thread holds which element of a fragment (see
// FragmentLayout). A block is those same elements, so scores and weights stay in registers.
#define TEAM LAYOUT_TEAM
#define TEAM_STRIDE 1
const uint OWN_ROWS = FRAGMENT_M * TEAM / SUBGROUP_SIZE;  // of one fragment
const uint OWN_COLUMNS = FRAGMENT_N / TEAM;
const uint LINES = FRAGMENTS_DOWN * OWN_ROWS;
const uint SPAN = COLUMNS / TEAM;
#define Block float[LINES][SPAN]

uint block_row(uint i) {
  return subgroup_row() + gl_SubgroupInvocationID / TEAM + i * (SUBGROUP_SIZE / TEAM);
}

uint block_column(uint j) {
  return gl_SubgroupInvocationID % TEAM * LAYOUT_RUN +
         (j / LAYOUT_RUN * TEAM * LAYOUT_RUN + j % LAYOUT_RUN);
}

#define FOR_ELEMENTS(e) UNROLLED(e, OWN_ROWS * OWN_COLUMNS)
#define IN_BLOCK(i, j, e) block[i * OWN_ROWS + e / OWN_COLUMNS][j * OWN_COLUMNS + e % OWN_COLUMNS]

void multiply(uint product, out Block block) {
  Sums parts[FRAGMENTS_DOWN][COLUMNS / FRAGMENT_N];
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, COLUMNS / FRAGMENT_N) parts[i][j] = Sums(0.0);
  }
  UNROLLED(k, WIDTH / FRAGMENT_K) {
    UNROLLED(j, COLUMNS / FRAGMENT_N) {
      FragmentB columns;
      coopMatLoad(columns, cells, in_tile(product, j * FRAGMENT_N, k * FRAGMENT_K), TILE_PITCH,
                  BY_COLUMNS);
      UNROLLED(i, FRAGMENTS_DOWN)
        parts[i][j] = coopMatMulAdd(own[product][i][k], columns, parts[i][j]);
    }
  }
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, COLUMNS / FRAGMENT_N) {
      FOR_ELEMENTS(e) IN_BLOCK(i, j, e) = parts[i][j][e];
    }
  }
}

void accumulate(uint output_number, Block block, uint product) {
  FragmentA weights[FRAGMENTS_DOWN][COLUMNS / FRAGMENT_K];
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(k, COLUMNS / FRAGMENT_K) {
      FOR_ELEMENTS(e) weights[i][k][e] = narrowed(IN_BLOCK(i, k, e));
    }
  }
  UNROLLED(k, COLUMNS / FRAGMENT_K) {
    UNROLLED(j, WIDTH / FRAGMENT_N) {
      FragmentB columns;
      coopMatLoad(columns, cells, in_tile(product, k * FRAGMENT_K, j * FRAGMENT_N), TILE_PITCH,
                  BY_ROWS);
      UNROLLED(i, FRAGMENTS_DOWN) {
        sums[output_number][i][j] =
            coopMatMulAdd(weights[i][k], columns, sums[output_number][i][j]);
      }
    }
  }
}

void rescale(float factors[LINES]) {
  UNROLLED(i, FRAGMENTS_DOWN) {
    Sums repeated;
    FOR_ELEMENTS(e) repeated[e] = factors[i * OWN_ROWS + e / OWN_COLUMNS];
    UNROLLED(j, WIDTH / FRAGMENT_N) sums[0][i][j] = sums[0][i][j] * repeated;
  }
}
