// The GEMV main loop for quantized weights, whose rows are `b_starts`. A step is a pack of each.
// Scales and offsets are applied to a run's sums, and not to each weight.
#include "ops/quantized/weights.glsl"

// Which of a thread's columns is being loaded, for a shader that has several weights.
uint loaded_column;

void accumulate_run(index_t k, bool exists, Run runs[TILE_N]) {
  float products[ACCUMULATORS], inputs[TILE_M];
  UNROLLED(vector, RUN / A_WIDTH) {
    UNROLLED(m, TILE_M) {
      float values[A_WIDTH];
      read_a_vector(m, k + vector * A_WIDTH, exists, values);
      UNROLLED(lane, A_WIDTH) {
        const uint i = vector * A_WIDTH + lane;
        inputs[m] = i == 0 ? values[lane] : inputs[m] + values[lane];
        UNROLLED(n, TILE_N) {
          const float code = code_in(runs[n].codes, i);
          const uint sum = m * TILE_N + n;
          products[sum] = i == 0 ? values[lane] * code : products[sum] + values[lane] * code;
        }
      }
    }
  }
  UNROLLED(i, ACCUMULATORS) {
    accumulators[i] += scaled_sum(runs[i % TILE_N], products[i], inputs[i / TILE_N]);
  }
}

// Past the end of K it reads the first weights again, and relies on A's zeros.
void main_loop(index_t first_k, index_t end_k) {
  const index_t spacing = uint(args.team_size) * PACK;
  [[dont_unroll]] for (; first_k < end_k; first_k += STEPS * spacing) {
    Pack packs[STEPS][TILE_N];
    bool exists[STEPS];
    index_t ks[STEPS];
    UNROLLED(step, STEPS) {
      const index_t k = first_k + step * spacing;
      exists[step] = step == 0 || k < end_k;
      ks[step] = exists[step] ? stored_k(k / PACK * PACK) : 0;
      UNROLLED(n, TILE_N) {
        loaded_column = n;
        packs[step][n] = load_pack(b_starts[n], ks[step]);
      }
    }
#if PREDICATES_LOADS && SUBGROUP_SIZE
    // Without this barrier, NVIDIA's compiler would delay each load until its first use.
    subgroupBarrier();
#endif
    UNROLLED(step, STEPS) {
      UNROLLED(run, 2) {
        Run runs[TILE_N];
        UNROLLED(n, TILE_N) runs[n] = decode_run(packs[step][n], run);
        accumulate_run(ks[step] + run * RUN_DISTANCE, exists[step], runs);
      }
    }
  }
}
