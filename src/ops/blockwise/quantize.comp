// Quantizes blocks to the nearest values of a table. A team passes over its block twice, and a
// position is one byte of codes.
#include "ops/blockwise/blocks.glsl"

DEFINE_TABLE(table, TABLE_SIZE)

const uint CODES_IN_BYTE = TABLE_SIZE == 16 ? 2 : 1;

float element(index_t byte, uint lane) {
  const index_t i = byte * CODES_IN_BYTE + lane;
  return i < args.count ? load(src, i) : 0;
}

void main() {
  stage_table();
  const ThreadWork work = thread_work();
  const index_t start = work.row * args.row_length;
  const index_t end = min(start + args.row_length, args.bytes);

  float largest = 0;
  for (index_t byte = start + work.first; byte < end; byte += step_length()) {
    UNROLLED(lane, CODES_IN_BYTE) largest = math_maximum(largest, abs(element(byte, lane)));
  }
  largest = max_in_team(largest);
  if (work.is_padding) return;
  if (work.is_leader) store(absmax, work.row, largest);

  const float inverse = inverse_of_absmax(largest);
  for (index_t byte = start + work.first; byte < end; byte += step_length()) {
    uint bits = 0;
    UNROLLED(lane, CODES_IN_BYTE) {
      precise float scaled = element(byte, lane) * inverse;
      const uint index = nearest_table(scaled);
#if TABLE_SIZE == 16
      bits = bits << 4 | uint(args.nibbles >> 4 * index) & 15;
#else
      bits = index;
#endif
    }
    store(codes, byte, bits);
  }
}
