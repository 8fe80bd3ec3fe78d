// How a k-tile of OPERAND is shared among threads. It is cut into 16-byte vectors, and each thread
// has a few slots for them. SPAN slots are neighbours along K, as those of a pack of weights are.
#if (TILE_MN & TILE_MN - 1) != 0 && LOAD_MODE != VECTOR_ALONG_K
#error Only the tile of a K-major operand may have a side that is no power of two.
#endif
const uint OF(VECTORS_) = TILE_MN * TILE_K / VECTOR_WIDTH;

// To turn vectors along MN into vectors along K in its registers, a thread takes a block of DEPTH
// of them, at consecutive k. Otherwise a block is SPAN vectors.
const uint OF(DEPTH_) = LOAD_MODE == VECTOR_ALONG_MN && MAX_BLOCK_DEPTH > 1
                            ? min(max(OF(VECTORS_) / THREADS, uint(VECTOR_WIDTH / 4)),
                                  uint(MAX_BLOCK_DEPTH))
                            : 1u;
const uint OF(BLOCK_SLOTS_) = OF(DEPTH_) * SPAN;
const uint OF(BLOCKS_) = OF(VECTORS_) / OF(BLOCK_SLOTS_);
const uint OF(SLOTS_) = (OF(BLOCKS_) + THREADS - 1) / THREADS * OF(BLOCK_SLOTS_);

bool OF(has_slot_)(uint slot) {
  return OF(BLOCKS_) % THREADS == 0 ||
         slot / OF(BLOCK_SLOTS_) * THREADS + gl_LocalInvocationID.x < OF(BLOCKS_);
}

// Returns the mn (x) and the k (y) at which a block starts within the tile.
uvec2 OF(coord_)(uint block) {
#if LOAD_MODE == VECTOR_ALONG_MN && MAX_BLOCK_DEPTH > 1
  // A few threads go along MN, for coalescing, and the next along K, which spreads their stores
  // over the banks. Four suit the FMA kernel's layout, and eight the cooperative kernel's.
  const uint ACROSS = min(TILE_MN / VECTOR_WIDTH, MAX_BLOCK_DEPTH < 8 ? 4 : 8);
  const uint DOWN = TILE_K / OF(DEPTH_);
  return uvec2((block / (ACROSS * DOWN) * ACROSS + block % ACROSS) * VECTOR_WIDTH,
               block / ACROSS % DOWN * OF(DEPTH_));
#elif LOAD_MODE == VECTOR_ALONG_MN
  return uvec2(block % (TILE_MN / VECTOR_WIDTH) * VECTOR_WIDTH, block / (TILE_MN / VECTOR_WIDTH));
#elif LOAD_MODE == SCALAR_ALONG_MN
  return uvec2(block % TILE_MN, block / TILE_MN * VECTOR_WIDTH);
#else
  const uint WIDTH = SPAN * VECTOR_WIDTH;
  return uvec2(block / (TILE_K / WIDTH), block % (TILE_K / WIDTH) * WIDTH);
#endif
}

// All sizes are powers of two, but for the TILE_MN of a K-major operand. So a slot's coordinates
// are its thread's plus a constant offset.
uvec2 OF(coord_of_thread_)() { return OF(coord_)(gl_LocalInvocationID.x); }

uvec2 OF(offset_of_slot_)(uint slot) {
#ifdef SPAN_IS_PACK
  return OF(coord_)(slot / SPAN * THREADS) + uvec2(0, slot % SPAN * VECTOR_WIDTH);
#else
  return OF(coord_)(slot / OF(DEPTH_) * THREADS) + uvec2(0, slot % OF(DEPTH_));
#endif
}

uvec2 OF(coord_of_slot_)(uint slot) { return OF(coord_of_thread_)() + OF(offset_of_slot_)(slot); }
