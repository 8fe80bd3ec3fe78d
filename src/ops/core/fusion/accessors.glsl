// The functions behind memory.glsl's macros, for a BUFFER that a chain stands in for. The chain
// takes up to CHAIN_RUN elements at once.
#define CHAIN PASTE(PASTE(fused_, BUFFER), _run)
#define PIECE(length) (length < CHAIN_RUN ? length : CHAIN_RUN)

#if BUFFER_IS_WRITTEN
#define DEFINE_RUN(length)                                                          \
  void PASTE(store_vector_, BUFFER)(index_t i, VALUE(BUFFER) run[length]) {         \
    UNROLLED(piece, length / PIECE(length)) {                                       \
      VALUE(BUFFER) part[PIECE(length)];                                            \
      UNROLLED(lane, PIECE(length)) part[lane] = run[piece * PIECE(length) + lane]; \
      CHAIN(i + piece * PIECE(length), part);                                       \
    }                                                                               \
  }

void PASTE(store_, BUFFER)(index_t i, VALUE(BUFFER) value) {
  VALUE(BUFFER) part[1] = {value};
  CHAIN(i, part);
}
#else
#define DEFINE_RUN(length)                                                          \
  void PASTE(load_vector_, BUFFER)(index_t i, out VALUE(BUFFER) run[length]) {      \
    UNROLLED(piece, length / PIECE(length)) {                                       \
      VALUE(BUFFER) part[PIECE(length)];                                            \
      CHAIN(i + piece * PIECE(length), part);                                       \
      UNROLLED(lane, PIECE(length)) run[piece * PIECE(length) + lane] = part[lane]; \
    }                                                                               \
  }

VALUE(BUFFER) PASTE(load_, BUFFER)(index_t i) {
  VALUE(BUFFER) part[1];
  CHAIN(i, part);
  return part[0];
}
#endif

DEFINE_RUN(1)
DEFINE_RUN(2)
DEFINE_RUN(4)
DEFINE_RUN(8)
DEFINE_RUN(16)

#undef DEFINE_RUN
#undef PIECE
#undef CHAIN
#undef CHAIN_RUN
#undef BUFFER
#undef BUFFER_IS_WRITTEN
