// Loads k-tiles of OPERAND from global memory into registers. prefetch.glsl includes this once for
// A and once for B.
#define OF(name) PASTE(name, OPERAND)
#define STRIDES args.PASTE(OPERAND, _strides)

// If there is a COPY, k-tiles come from that buffer, which has the operand's layout.
#ifdef COPY
const bool OF(READS_COPY_) = true;
#else
const bool OF(READS_COPY_) = false;
#endif

#define SPAN 1
#include "ops/gemm/operands/tile_slots.glsl"

// The position of a row: where its element 0 is.
#if IS_IM2COL
#include "ops/gemm/operands/im2col.glsl"
#else
struct OF(Position_) {
  index_t offset;
  index_t mn;
};

OF(Position_) OF(locate_mn_)(index_t batch, index_t mn) {
  return OF(Position_)(batch * STRIDES[0] + mn * STRIDES[1], mn);
}

index_t OF(offset_in_)(OF(Position_) row, index_t k) {
#ifdef PERMUTES_K
  k = stored_k(k);
#endif
  return row.offset + (LOAD_MODE == VECTOR_ALONG_K ? k : k * STRIDES[2]);
}
#endif

OF(Position_) OF(rows_)[OF(SLOTS_)];

uvec4 OF(prefetched_)[OF(SLOTS_)];

// All ones, or zeros for a vector that does not exist. It is applied only as the vector is staged,
// since any use of a load waits for it.
uint OF(masks_)[OF(SLOTS_)];

// What an int8 image has in its padding. Past the end of K, that meets the other operand's zeros.
// Other variants get none of this code, since NVIDIA's compiler unrolls only a short loop.
#if IS_IM2COL && defined(HAS_PADDING_VALUE)
uint OF(padding_)(bool exists) { return exists ? 0 : (args.padding_value & 0xFF) * 0x01010101u; }
uint OF(paddings_)[OF(SLOTS_)];
#define IF_PADDED(code) code
#else
#define IF_PADDED(code)
#endif

// A slot past the edge is clamped to it, to save a bounds check: its results are never stored.
void OF(start_)(index_t batch, index_t first_mn, index_t extent) {
  UNROLLED(slot, OF(SLOTS_)) {
    const index_t last =
        LOAD_MODE == VECTOR_ALONG_MN ? (extent - 1) / VECTOR_WIDTH * VECTOR_WIDTH : extent - 1;
    OF(rows_)[slot] = OF(locate_mn_)(batch, min(first_mn + OF(coord_of_slot_)(slot).x, last));
  }
}

// A fused prologue gives values, and not words.
#ifdef IS_FUSED
uvec4 OF(load_bits_)(index_t offset, uint count) {
  if (count == 1) return uvec4(floatBitsToUint(load(OPERAND, offset)), 0, 0, 0);
  float lanes[4];
  load_vector(OPERAND, offset, lanes);
  return floatBitsToUint(vec4(lanes[0], lanes[1], lanes[2], lanes[3]));
}
#define LOAD_BITS OF(load_bits_)
#define DECODE(words, lane) uintBitsToFloat(words[lane])
#else
#define LOAD_BITS(offset, count) load_words(OPERAND, offset, count)
#define DECODE(words, lane) decode_lane(OPERAND, words, lane)
#endif

// Returns the bits of `count` adjacent elements. `exists` is false past the end of K and outside
// the image, and the caller must then take them as zeros.
uvec4 OF(fetch_)(OF(Position_) row, index_t k, index_t end_k, uint count, out bool exists) {
#if IS_IM2COL
  index_t offset;
  exists = OF(locate_element_)(row, k, offset) && k < end_k;
#else
  const index_t offset = OF(offset_in_)(row, k);
  exists = k < end_k;
#endif
  return LOAD_IF(exists, LOAD_BITS(SAFE(exists, offset), count));
}

// The same, with those zeros.
uvec4 OF(read_)(OF(Position_) row, index_t k, index_t end_k, uint count) {
  bool exists;
  const uvec4 words = OF(fetch_)(row, k, end_k, count, exists);
  return words & mask_for(exists) IF_PADDED(| OF(padding_)(exists) & 0xFF);
}

void OF(prefetch_)(index_t first_k, index_t end_of_split) {
  UNROLLED(slot, OF(SLOTS_)) {
    const index_t end_k = OF(has_slot_)(slot) ? end_of_split : 0;
    const index_t k = first_k + OF(coord_of_slot_)(slot).y;
    IF_PADDED(OF(paddings_)[slot] = 0;)
#ifdef COPY
    const index_t offset = SAFE(k < end_k, OF(offset_in_)(OF(rows_)[slot], k));
    OF(prefetched_)[slot] = LOAD_IF(k < end_k, load_words(COPY, offset, VECTOR_WIDTH));
    OF(masks_)[slot] = mask_for(k < end_k);
#elif LOAD_MODE == VECTOR_ALONG_K || LOAD_MODE == VECTOR_ALONG_MN
    bool exists;
    OF(prefetched_)[slot] = OF(fetch_)(OF(rows_)[slot], k, end_k, VECTOR_WIDTH, exists);
    OF(masks_)[slot] = mask_for(exists);
    IF_PADDED(OF(paddings_)[slot] = OF(padding_)(exists);)
#else
    uvec4 lanes[VECTOR_WIDTH];
    UNROLLED(lane, VECTOR_WIDTH) lanes[lane] = OF(read_)(OF(rows_)[slot], k + lane, end_k, 1);
    OF(prefetched_)[slot] = pack_lanes(lanes);
    OF(masks_)[slot] = ~0u;
#endif
  }
}

// What is prefetched is ready to be staged, unlike weight_loader.glsl's packs.
void OF(decode_)() {}

uvec4 OF(words_)(uint slot) {
  return OF(prefetched_)[slot] & OF(masks_)[slot] IF_PADDED(| OF(paddings_)[slot]);
}

T OF(lane_)(uint slot, uint lane) { return DECODE(OF(words_)(slot), lane); }

// Returns element `lane` of the next two or four slots of a block, which are neighbours along K, as
// one word.
uint OF(word_along_k_)(uint slot, uint lane) {
#if a_BYTES == 1
  // Two steps, so that the four lanes of a word share the first.
  uint bytes[4];
  UNROLLED(i, 4) bytes[i] = OF(words_)(min(slot + i, OF(SLOTS_) - 1))[lane / 4];
  const uint first = interleave_bytes(bytes[0], bytes[1], lane % 2);
  const uint second = interleave_bytes(bytes[2], bytes[3], lane % 2);
  const bool is_low = lane % 4 < 2;
#else
  const uint first = OF(words_)(slot)[lane / 2];
  const uint second = OF(words_)(min(slot + 1, OF(SLOTS_) - 1))[lane / 2];
  const bool is_low = lane % 2 == 0;
#endif
  return is_low ? first & 0xFFFFu | second << 16 : first >> 16 | second & 0xFFFF0000u;
}

#undef OF
#undef SPAN
#undef IF_PADDED
#undef IS_FUSED
#undef LOAD_BITS
#undef DECODE
#undef COPY
#undef STRIDES
#undef OPERAND
#undef LOAD_MODE
#undef IS_IM2COL
#undef TILE_MN
