// The functions behind memory.glsl's macros. The preamble includes this once for each BUFFER.
#define OWN(name) PASTE(name, BUFFER)
#define OWN_VALUE VALUE(BUFFER)
#define OWN_DECODE(bits) PASTE(decode_, PASTE(BUFFER, _DTYPE))(bits)
#define OWN_ENCODE(value) PASTE(encode_, PASTE(BUFFER, _DTYPE))(value)

#if BUFFER_BYTES == 1
#define READ_ONE(i) uint(UNIT(Read1, address_of(BUFFER), i))
#define WRITE_ONE(i, bits) UNIT(Write1, address_of(BUFFER), i) = uint8_t(bits)
#elif BUFFER_BYTES == 2
#define READ_ONE(i) uint(UNIT(Read2, address_of(BUFFER), i * 2))
#define WRITE_ONE(i, bits) UNIT(Write2, address_of(BUFFER), i * 2) = uint16_t(bits)
#elif BUFFER_BYTES == 4
#define READ_ONE(i) UNIT(Read4, address_of(BUFFER), i * 4)
#define WRITE_ONE(i, bits) UNIT(Write4, address_of(BUFFER), i * 4) = bits
#elif BUFFER_BYTES == 8
#define READ_ONE(i) UNIT(Read8, address_of(BUFFER), i * 8)
#define WRITE_ONE(i, bits) UNIT(Write8, address_of(BUFFER), i * 8) = bits
#else
#define READ_ONE(i) UNIT(Read16, address_of(BUFFER), i * 16)
#define WRITE_ONE(i, bits) UNIT(Write16, address_of(BUFFER), i * 16) = bits
#endif

// The elements of a vector that one access moves.
#define STEP(width) (width * BUFFER_BYTES < 16 ? width : 16 / BUFFER_BYTES)

bool OWN(may_touch_)(index_t i, index_t count) {
  return ALLOWS(BUFFER_IS_WRITTEN != 0 ? FAULT_WRITE : FAULT_READ, i, count, BUFFER_BYTES);
}

#if BUFFER_IS_READ
OWN_VALUE OWN(load_)(index_t i) {
#if CHECKED
  if (!ALLOWS(FAULT_READ, i, 1, BUFFER_BYTES)) return OWN_VALUE(0);
#endif
  return OWN_DECODE(READ_ONE(i));
}

uvec4 OWN(load_words_)(index_t i, uint count) {
#if CHECKED
  if (!ALLOWS(FAULT_READ, i, count, count * BUFFER_BYTES)) return uvec4(0);
#endif
  return read_unit(address_of(BUFFER), i * BUFFER_BYTES, count * BUFFER_BYTES);
}

OWN_VALUE OWN(decode_lane_)(uvec4 words, uint lane) {
#if BUFFER_IS_FLOAT16
  return decode_float16_pair(words[lane / 2])[lane % 2];
#elif BUFFER_BYTES == 16
  return OWN_DECODE(words);
#elif BUFFER_BYTES == 8
  return OWN_DECODE(lane == 0 ? words.xy : words.zw);
#elif BUFFER_BYTES == 4
  return OWN_DECODE(words[lane]);
#else
  const uint bit = lane * BUFFER_BYTES * 8;
  return OWN_DECODE(bitfieldExtract(words[bit / 32], int(bit % 32), BUFFER_BYTES * 8));
#endif
}

#define DEFINE_LOAD_VECTOR(width)                                                \
  void OWN(load_vector_)(index_t i, out OWN_VALUE elements[width]) {             \
    UNROLLED(step, width / STEP(width)) {                                        \
      const uvec4 words = OWN(load_words_)(i + step * STEP(width), STEP(width)); \
      UNROLLED(lane, STEP(width)) {                                              \
        elements[step * STEP(width) + lane] = OWN(decode_lane_)(words, lane);    \
      }                                                                          \
    }                                                                            \
  }
void OWN(load_vector_)(index_t i, out OWN_VALUE elements[1]) { elements[0] = OWN(load_)(i); }
DEFINE_LOAD_VECTOR(2)
DEFINE_LOAD_VECTOR(4)
DEFINE_LOAD_VECTOR(8)
DEFINE_LOAD_VECTOR(16)
#undef DEFINE_LOAD_VECTOR
#endif

#if BUFFER_IS_ATOMIC
#include "gpu/glsl/atomics.glsl"
#elif BUFFER_IS_WRITTEN
void OWN(store_)(index_t i, OWN_VALUE value) {
#if CHECKED
  if (!ALLOWS(FAULT_WRITE, i, 1, BUFFER_BYTES)) return;
#endif
  WRITE_ONE(i, OWN_ENCODE(value));
}

void OWN(store_words_)(index_t i, uint count, uvec4 words) {
#if CHECKED
  if (!ALLOWS(FAULT_WRITE, i, count, count * BUFFER_BYTES)) return;
#endif
  write_unit(address_of(BUFFER), i * BUFFER_BYTES, count * BUFFER_BYTES, words);
}

#if BUFFER_BYTES == 16
#define DEFINE_STORE_VECTOR(width)                                \
  void OWN(store_vector_)(index_t i, OWN_VALUE elements[width]) { \
    UNROLLED(lane, width) OWN(store_)(i + lane, elements[lane]);  \
  }
#else
// Elements go in two at a time, because one instruction converts two to float16.
void OWN(encode_pair_)(inout uvec4 words, uint pair, OWN_VALUE first, OWN_VALUE second) {
#if BUFFER_IS_FLOAT16
  words[pair] = encode_float16_pair(vec2(first, second));
#elif BUFFER_BYTES == 8
  words = uvec4(OWN_ENCODE(first), OWN_ENCODE(second));
#elif BUFFER_BYTES == 4
  words[pair * 2] = OWN_ENCODE(first);
  words[pair * 2 + 1] = OWN_ENCODE(second);
#elif BUFFER_BYTES == 2
  words[pair] = OWN_ENCODE(first) & 0xFFFFu | OWN_ENCODE(second) << 16;
#else
  const uint bits = OWN_ENCODE(first) & 0xFFu | (OWN_ENCODE(second) & 0xFFu) << 8;
  words[pair / 2] |= bits << pair % 2 * 16;
#endif
}

#define DEFINE_STORE_VECTOR(width)                                 \
  void OWN(store_vector_)(index_t i, OWN_VALUE elements[width]) {  \
    UNROLLED(step, width / STEP(width)) {                          \
      const uint first = step * STEP(width);                       \
      uvec4 words = uvec4(0);                                      \
      UNROLLED(pair, STEP(width) / 2) {                            \
        OWN(encode_pair_)(words, pair, elements[first + pair * 2], \
                          elements[first + pair * 2 + 1]);         \
      }                                                            \
      OWN(store_words_)(i + first, STEP(width), words);            \
    }                                                              \
  }
#endif
void OWN(store_vector_)(index_t i, OWN_VALUE elements[1]) { OWN(store_)(i, elements[0]); }
DEFINE_STORE_VECTOR(2)
DEFINE_STORE_VECTOR(4)
DEFINE_STORE_VECTOR(8)
DEFINE_STORE_VECTOR(16)
#undef DEFINE_STORE_VECTOR
#endif

#undef READ_ONE
#undef WRITE_ONE
#undef OWN
#undef OWN_VALUE
#undef OWN_DECODE
#undef OWN_ENCODE
#undef STEP
#undef BUFFER
#undef BUFFER_NUMBER
#undef BUFFER_BYTES
#undef BUFFER_IS_FLOAT16
#undef BUFFER_IS_FLOAT
#undef BUFFER_IS_ATOMIC
#undef BUFFER_IS_READ
#undef BUFFER_IS_WRITTEN
