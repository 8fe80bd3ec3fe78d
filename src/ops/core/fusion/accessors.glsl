// The functions behind memory.glsl's macros, for a BUFFER that a fused chain replaces: a store runs
// the epilogue, and a load the prologue. The chain takes up to CHAIN_WIDTH elements at once.
#define CHAIN PASTE(PASTE(fused_, BUFFER), _chain)
#define PIECE(length) (length < CHAIN_WIDTH ? length : CHAIN_WIDTH)

#if BUFFER_IS_WRITTEN
#define DEFINE_ACCESSOR(length)                                                         \
  void PASTE(store_vector_, BUFFER)(index_t i, VALUE(BUFFER) vector[length]) {          \
    UNROLLED(piece, length / PIECE(length)) {                                           \
      VALUE(BUFFER) slice[PIECE(length)];                                               \
      UNROLLED(lane, PIECE(length)) slice[lane] = vector[piece * PIECE(length) + lane]; \
      CHAIN(i + piece * PIECE(length), slice);                                          \
    }                                                                                   \
  }

void PASTE(store_, BUFFER)(index_t i, VALUE(BUFFER) value) {
  VALUE(BUFFER) slice[1] = {value};
  CHAIN(i, slice);
}
#else
#define DEFINE_ACCESSOR(length)                                                         \
  void PASTE(load_vector_, BUFFER)(index_t i, out VALUE(BUFFER) vector[length]) {       \
    UNROLLED(piece, length / PIECE(length)) {                                           \
      VALUE(BUFFER) slice[PIECE(length)];                                               \
      CHAIN(i + piece * PIECE(length), slice);                                          \
      UNROLLED(lane, PIECE(length)) vector[piece * PIECE(length) + lane] = slice[lane]; \
    }                                                                                   \
  }

VALUE(BUFFER) PASTE(load_, BUFFER)(index_t i) {
  VALUE(BUFFER) slice[1];
  CHAIN(i, slice);
  return slice[0];
}
#endif

DEFINE_ACCESSOR(1)
DEFINE_ACCESSOR(2)
DEFINE_ACCESSOR(4)
DEFINE_ACCESSOR(8)
DEFINE_ACCESSOR(16)

#undef DEFINE_ACCESSOR
#undef PIECE
#undef CHAIN
#undef CHAIN_WIDTH
#undef BUFFER
#undef BUFFER_IS_WRITTEN
