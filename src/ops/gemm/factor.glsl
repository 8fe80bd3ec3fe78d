// Fetches tiles of FACTOR into registers; factors.glsl includes this once for each side.
// A tile is cut into runs of 16 bytes, and each thread is given a few of them: its slots.
#define OF(name) PASTE(name, FACTOR)
#define STRIDES args.PASTE(FACTOR, _strides)

const uint OF(RUNS_) = TILE_LINES * TILE_DEPTH / VECTOR_WIDTH;
const uint OF(SLOTS_) = (OF(RUNS_) + THREADS - 1) / THREADS;

bool OF(has_slot_)(uint slot) {
  return OF(RUNS_) % THREADS == 0 || slot * THREADS + gl_LocalInvocationID.x < OF(RUNS_);
}

// The line (x) and the k (y) at which a run starts, within the tile. All sizes are powers of two,
// so a slot's place is that of its thread plus that of slot * THREADS, which is a constant.
uvec2 OF(place_)(uint run) {
#if FETCH == RUNS_ALONG_LINES
  return uvec2(run % (TILE_LINES / VECTOR_WIDTH) * VECTOR_WIDTH, run / (TILE_LINES / VECTOR_WIDTH));
#elif FETCH == GATHER_ACROSS_LINES
  return uvec2(run % TILE_LINES, run / TILE_LINES * VECTOR_WIDTH);
#else
  return uvec2(run / (TILE_DEPTH / VECTOR_WIDTH), run % (TILE_DEPTH / VECTOR_WIDTH) * VECTOR_WIDTH);
#endif
}

uvec2 OF(place_of_slot_)(uint slot) {
  return OF(place_)(gl_LocalInvocationID.x) + OF(place_)(slot * THREADS);
}

#if HAS_PATCHES
#include "ops/gemm/patches.glsl"
OF(Place_) OF(starts_)[OF(SLOTS_)];
#else
index_t OF(starts_)[OF(SLOTS_)];
#endif
#if BITS == 4
index_t OF(lines_)[OF(SLOTS_)];
#endif

// With weights of four bits, z and w hold their group's scale and zero.
uvec4 OF(fetched_)[OF(SLOTS_)];

// A slot past the last line reads the last line instead: its sums are never stored.
void OF(start_)(index_t batch, index_t first_line, index_t lines) {
  UNROLLED(slot, OF(SLOTS_)) {
    const index_t last =
        FETCH == RUNS_ALONG_LINES ? (lines - 1) / VECTOR_WIDTH * VECTOR_WIDTH : lines - 1;
    const index_t line = min(first_line + OF(place_of_slot_)(slot).x, last);
#if HAS_PATCHES
    OF(starts_)[slot] = OF(locate_line_)(batch, line);
#else
    OF(starts_)[slot] = batch * STRIDES[0] + line * STRIDES[1];
#endif
#if BITS == 4
    OF(lines_)[slot] = line;
#endif
  }
}

// The bits of `count` neighbouring elements, or zeros past the end of the depth or the image.
uvec4 OF(read_)(uint slot, index_t k, index_t end_k, uint count) {
#if HAS_PATCHES
  index_t offset;
  const bool exists = OF(locate_element_)(OF(starts_)[slot], k, offset) && k < end_k;
#else
  const index_t offset = OF(starts_)[slot] + (FETCH == RUNS_ALONG_DEPTH ? k : k * STRIDES[2]);
  const bool exists = k < end_k;
#endif
  return exists ? load_words(FACTOR, offset, count) : uvec4(0);
}

void OF(fetch_)(index_t first_k, index_t end_k) {
  UNROLLED(slot, OF(SLOTS_)) {
    if (!OF(has_slot_)(slot)) break;
    const index_t k = first_k + OF(place_of_slot_)(slot).y;
#if BITS
    OF(fetched_)[slot] = k < end_k ? load_weights(OF(starts_)[slot], k, VECTOR_WIDTH) : uvec4(0);
#if BITS == 4
    OF(fetched_)[slot].zw = k < end_k ? load_group(OF(lines_)[slot], k) : uvec2(0);
#endif
#elif FETCH == RUNS_ALONG_DEPTH || FETCH == RUNS_ALONG_LINES
    OF(fetched_)[slot] = OF(read_)(slot, k, end_k, VECTOR_WIDTH);
#else
    uvec4 lanes[VECTOR_WIDTH];
    UNROLLED(lane, VECTOR_WIDTH) lanes[lane] = OF(read_)(slot, k + lane, end_k, 1);
    OF(fetched_)[slot] = pack_lanes(lanes);
#endif
  }
}

T OF(lane_)(uint slot, uint lane) {
  const uvec4 words = OF(fetched_)[slot];
#if BITS == 4
  return fma(weight_in(words, lane), scale_in(words.zw), zero_in(words.zw));
#elif BITS == 8
  return weight_in(words, lane);
#else
  return decode_lane(FACTOR, words, lane);
#endif
}

// A slot's run, in the 16 bits of the product's dtype.
uvec4 OF(words_)(uint slot) {
  uvec4 words = OF(fetched_)[slot];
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
#undef FACTOR
#undef FETCH
#undef HAS_PATCHES
#undef TILE_LINES
