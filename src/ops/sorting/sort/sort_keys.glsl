// Loads and stores the key-index pairs of a pass of the merge sort. The first pass turns elements
// into keys, unsigned integers that sort in the order asked for, and the last turns them back.
#include "ops/core/loop_nest.glsl"

struct KeyIndex {
  T key;
  uint position;
};

// Declares `offset`: where an element of a row is in the buffer `b`.
#define LOCATE_ELEMENT(offset, b, row, at)                                  \
  UNRAVEL(PASTE(offset, _coordinates), row, args.row_sizes)                 \
  LOCATE(offset, PASTE(offset, _coordinates), args.PASTE(b, _row_strides)); \
  offset += at * args.PASTE(b, _stride)

#if IS_FIRST || IS_LAST
T element_bits(index_t row, uint position) {
  LOCATE_ELEMENT(offset, src, row, position);
  return T(load(src, offset));
}
#endif

#if IS_FIRST
// Maps an element's bits to an order-preserving key. Both zeros get one key, and so do all NaNs.
T ascending_key(T bits) {
  if (args.infinity == 0) return bits ^ args.sign_bit;
  const T magnitude = bits & ~args.sign_bit;
  if (magnitude > args.infinity) return args.sign_bit + args.infinity + 1;
  return bits == magnitude ? args.sign_bit + magnitude : args.sign_bit - magnitude;
}

KeyIndex load_pair(index_t row, uint at) {
  return KeyIndex(ascending_key(element_bits(row, at)) ^ args.flip, at);
}
#else
KeyIndex load_pair(index_t row, uint at) {
  const index_t offset = row * args.row_length + at;
  return KeyIndex(load(src_keys, offset), load(src_positions, offset));
}
#endif

#if IS_LAST
// Recovers an element's bits from its key. Only zeros and NaNs, which share keys, cost a second
// read of the input.
T bits_of(index_t row, KeyIndex pair) {
  const T key = pair.key ^ args.flip;
  if (args.infinity == 0) return key ^ args.sign_bit;
  const bool is_shared = key == args.sign_bit || key > args.sign_bit + args.infinity;
  if (is_shared) return element_bits(row, pair.position);
  return key > args.sign_bit ? key - args.sign_bit : args.sign_bit | args.sign_bit - key;
}

void store_pair(index_t row, uint at, KeyIndex pair) {
  LOCATE_ELEMENT(value_offset, dst, row, at);
  LOCATE_ELEMENT(position_offset, dst_positions, row, at);
  store(dst, value_offset, bits_of(row, pair));
  store(dst_positions, position_offset, pair.position);
}
#else
void store_pair(index_t row, uint at, KeyIndex pair) {
  store(dst_keys, row * args.dst_length + at, pair.key);
  store(dst_positions, row * args.dst_length + at, pair.position);
}
#endif
