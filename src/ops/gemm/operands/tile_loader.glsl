// Loads k-tiles of OPERAND from global memory into registers. prefetch.glsl includes this once for
// A and once for B. A tile is cut into 16-byte vectors, and each thread has a few slots for them.
#define OF(name) PASTE(name, OPERAND)
#define STRIDES args.PASTE(OPERAND, _strides)

const uint OF(VECTORS_) = TILE_MN * TILE_K / VECTOR_WIDTH;
const uint OF(SLOTS_) = (OF(VECTORS_) + THREADS - 1) / THREADS;

bool OF(has_slot_)(uint slot) {
  return OF(VECTORS_) % THREADS == 0 || slot * THREADS + gl_LocalInvocationID.x < OF(VECTORS_);
}

// Returns the mn (x) and the k (y) at which a vector starts within the tile. All sizes are powers
// of two, so a slot's coordinates are its thread's plus the constant ones of slot * THREADS.
uvec2 OF(coord_)(uint vector) {
#if LOAD_MODE == VECTOR_ALONG_MN
  return uvec2(vector % (TILE_MN / VECTOR_WIDTH) * VECTOR_WIDTH, vector / (TILE_MN / VECTOR_WIDTH));
#elif LOAD_MODE == SCALAR_ALONG_MN
  return uvec2(vector % TILE_MN, vector / TILE_MN * VECTOR_WIDTH);
#else
  return uvec2(vector / (TILE_K / VECTOR_WIDTH), vector % (TILE_K / VECTOR_WIDTH) * VECTOR_WIDTH);
#endif
}

uvec2 OF(coord_of_slot_)(uint slot) {
  return OF(coord_)(gl_LocalInvocationID.x) + OF(coord_)(slot * THREADS);
}

#if IS_IM2COL
#include "ops/gemm/operands/im2col.glsl"
OF(Position_) OF(starts_)[OF(SLOTS_)];
#else
index_t OF(starts_)[OF(SLOTS_)];
#endif
#if BITS == 4
index_t OF(columns_)[OF(SLOTS_)];
#endif

// With int4 weights, z and w hold the scale and the zero of their quantization group.
uvec4 OF(prefetched_)[OF(SLOTS_)];

// A slot past the edge is clamped to it, to save a bounds check: its results are never stored.
void OF(start_)(index_t batch, index_t first_mn, index_t extent) {
  UNROLLED(slot, OF(SLOTS_)) {
    const index_t last =
        LOAD_MODE == VECTOR_ALONG_MN ? (extent - 1) / VECTOR_WIDTH * VECTOR_WIDTH : extent - 1;
    const index_t mn = min(first_mn + OF(coord_of_slot_)(slot).x, last);
#if IS_IM2COL
    OF(starts_)[slot] = OF(locate_mn_)(batch, mn);
#else
    OF(starts_)[slot] = batch * STRIDES[0] + mn * STRIDES[1];
#endif
#if BITS == 4
    OF(columns_)[slot] = mn;
#endif
  }
}

// Returns the bits of `count` adjacent elements, or zeros past the end of K or outside the image.
uvec4 OF(read_)(uint slot, index_t k, index_t end_k, uint count) {
#if IS_IM2COL
  index_t offset;
  const bool exists = OF(locate_element_)(OF(starts_)[slot], k, offset) && k < end_k;
#else
  const index_t offset = OF(starts_)[slot] + (LOAD_MODE == VECTOR_ALONG_K ? k : k * STRIDES[2]);
  const bool exists = k < end_k;
#endif
  return exists ? load_words(OPERAND, offset, count) : uvec4(0);
}

void OF(prefetch_)(index_t first_k, index_t end_k) {
  UNROLLED(slot, OF(SLOTS_)) {
    if (!OF(has_slot_)(slot)) break;
    const index_t k = first_k + OF(coord_of_slot_)(slot).y;
#if BITS
    OF(prefetched_)[slot] = k < end_k ? load_weights(OF(starts_)[slot], k, VECTOR_WIDTH) : uvec4(0);
#if BITS == 4
    OF(prefetched_)[slot].zw = k < end_k ? load_group(OF(columns_)[slot], k) : uvec2(0);
#endif
#elif LOAD_MODE == VECTOR_ALONG_K || LOAD_MODE == VECTOR_ALONG_MN
    OF(prefetched_)[slot] = OF(read_)(slot, k, end_k, VECTOR_WIDTH);
#else
    uvec4 lanes[VECTOR_WIDTH];
    UNROLLED(lane, VECTOR_WIDTH) lanes[lane] = OF(read_)(slot, k + lane, end_k, 1);
    OF(prefetched_)[slot] = pack_lanes(lanes);
#endif
  }
}

T OF(lane_)(uint slot, uint lane) {
  const uvec4 words = OF(prefetched_)[slot];
#if BITS == 4
  return fma(weight_in(words, lane), scale_in(words.zw), zero_in(words.zw));
#elif BITS == 8
  return weight_in(words, lane);
#else
  return decode_lane(OPERAND, words, lane);
#endif
}

// Returns a slot's vector in the GEMM's dtype, dequantizing it if it holds quantized weights.
uvec4 OF(words_)(uint slot) {
  uvec4 words = OF(prefetched_)[slot];
#if BITS
  UNROLLED(pair, VECTOR_WIDTH / 2) {
    words[pair] = pack_weights(OF(lane_)(slot, pair * 2), OF(lane_)(slot, pair * 2 + 1));
  }
#endif
  return words;
}

#undef OF
#undef BITS
#undef STRIDES
#undef OPERAND
#undef LOAD_MODE
#undef IS_IM2COL
#undef TILE_MN
