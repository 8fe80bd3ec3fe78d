// Stands in for tile_loader.glsl where B is quantized weights. It prefetches their packs, and
// decodes them as they are staged. Along K, a pack fills several slots. Along MN, each slot takes
// its own part of one.
//
// Past the end of K it reads the first weights again, and relies on A's zeros. Where bfloat16 is
// scaled into float16 those weights could overflow, so they are zeroed too.
#define OF(name) PASTE(name, b)

#ifdef PERMUTES_K
#define SPAN (PACK / VECTOR_WIDTH)
#define SPAN_IS_PACK
#else
#define SPAN 1
#endif
#include "ops/gemm/operands/tile_slots.glsl"

const bool READS_COPY_b = false;

struct Position_b {
  index_t first_row;  // of the batch's matrix
  index_t mn;
};

Position_b rows_b[SLOTS_b / SPAN];
Pack packs_b[SLOTS_b / SPAN];
Run runs_b[SLOTS_b / SPAN][2];
bool exists_b[SLOTS_b / SPAN];

#ifdef PERMUTES_K
Position_b locate_mn_b(index_t batch, index_t mn) { return Position_b(batch * args.n, mn); }

// The row (x) and the k (y) that an element of B has in the weight.
#define WEIGHT_ROW(position, k) (position.first_row + position.mn)
#define WEIGHT_K(position, k) stored_k(k)
#else
Position_b locate_mn_b(index_t batch, index_t mn) { return Position_b(batch * args.k, mn); }

#define WEIGHT_ROW(position, k) (position.first_row + (k))
#define WEIGHT_K(position, k) (position.mn)
#endif

void start_b(index_t batch, index_t first_mn, index_t extent) {
  prepare_decoder();
  const index_t last =
      LOAD_MODE == VECTOR_ALONG_MN ? (extent - 1) / VECTOR_WIDTH * VECTOR_WIDTH : extent - 1;
  UNROLLED(i, SLOTS_b / SPAN) {
    rows_b[i] = locate_mn_b(batch, min(first_mn + coord_of_slot_b(i * SPAN).x, last));
  }
}

void prefetch_b(index_t first_k, index_t end_k) {
  UNROLLED(i, SLOTS_b / SPAN) {
    if (!has_slot_b(i * SPAN)) break;
    const index_t wanted = first_k + coord_of_slot_b(i * SPAN).y;
    exists_b[i] = wanted < end_k;
    const index_t k = exists_b[i] ? wanted : 0;
#ifdef PERMUTES_K
    packs_b[i] = load_pack(WEIGHT_ROW(rows_b[i], k), stored_k(k / PACK * PACK));
#else
    packs_b[i] = load_pack_holding(WEIGHT_ROW(rows_b[i], k), rows_b[i].mn);
#endif
  }
}

// Once for all of a run's weights: a shader that said so for each would be too long to unroll.
void decode_b() {
  UNROLLED(i, SLOTS_b / SPAN) {
#ifdef PERMUTES_K
    UNROLLED(run, 2) runs_b[i][run] = decode_run(packs_b[i], run);
#else
    runs_b[i][0] = decode_run(packs_b[i], run_holding(rows_b[i].mn));
#endif
#if IS_SCALED
    UNROLLED(run, 2) {
      if (!exists_b[i]) runs_b[i][run].scale = runs_b[i][run].offset = 0;
    }
#endif
  }
}

float lane_b(uint slot, uint lane) {
#ifdef PERMUTES_K
  const uint at = slot % SPAN * VECTOR_WIDTH + lane;
  return weight_in(runs_b[slot / SPAN][at / RUN], at % RUN);
#elif a_BYTES == 4
  const Run run = runs_b[slot][0];
  return rows_b[slot].mn % RUN != 0 ? weight_in(run, lane + VECTOR_WIDTH) : weight_in(run, lane);
#else
  return weight_in(runs_b[slot][0], lane);
#endif
}

// Loads one element, whose place need not be a constant.
float read_weight(Position_b position, index_t k) {
  const index_t at = WEIGHT_K(position, k);
  const Run run = decode_run(load_pack_holding(WEIGHT_ROW(position, k), at), run_holding(at));
  return weight_in(run, uint(at) % RUN);
}

// Rounds two weights to the 16-bit dtype of the GEMM.
uint narrow_weights(float first, float second) {
#ifdef COMPUTES_float16
  return encode_float16_pair(vec2(first, second));
#else
  // Half a last place is added in floats, which keeps NaN, and takes fewer instructions than bits
  // do.
  const vec2 powers = uintBitsToFloat(floatBitsToUint(vec2(first, second)) & 0xFF800000u);
  const uvec2 bits = floatBitsToUint(fma(powers, vec2(1.0 / 256), vec2(first, second)));
  return bits.x >> 16 | bits.y & 0xFFFF0000u;
#endif
}

uvec4 words_b(uint slot) {
  uvec4 words;
  UNROLLED(i, 4) {
#if a_BYTES == 4
    words[i] = floatBitsToUint(lane_b(slot, i));
#else
    words[i] = narrow_weights(lane_b(slot, 2 * i), lane_b(slot, 2 * i + 1));
#endif
  }
  return words;
}

uint word_along_k_b(uint slot, uint lane) {
  return narrow_weights(lane_b(slot, lane), lane_b(min(slot + 1, SLOTS_b - 1), lane));
}

#undef OF
#undef SPAN
