// What the decoders of weight formats are written with. A decoder reads a *pack*: two *runs* of RUN
// consecutive weights, RUN_DISTANCE apart, as the two nibbles of GGUF's bytes are. It defines:
//
//   struct Pack                     the loaded bits, which nothing may use until they are decoded
//   Pack load_pack(row, k)          k is that of the first run
//   Run decode_run(pack, run)       `run` is 0 or 1, and need not be a constant
//   float code_in(codes, i)         weight i of a run is its code * scale + offset
//
// and HAS_OFFSET, if the offset is not 0.
struct Run {
  uvec4 codes;
  float scale;
  float offset;
};

// The row's block that holds weight k, in bytes.
index_t block_at(index_t row, index_t k) {
  return (row * (args.row_length / BLOCK_WEIGHTS) + k / BLOCK_WEIGHTS) * BLOCK_BYTES;
}

// The including shader says which buffer these are of. See weights.glsl.
uint64_t weights_address();
bool may_read_weights(index_t offset, uint count);

// Loads 1, 2, 4, 8 or 16 bytes that are aligned to their number.
uvec4 load_aligned(index_t offset, uint count) {
#if CHECKED
  if (!may_read_weights(offset, count)) return uvec4(0);
#endif
  return read_unit(weights_address(), offset, count);
}

// Up to 16 bytes, aligned only as their block is: those of Q4_0 are 18 bytes apart.
const uint BLOCK_ALIGNMENT = min(BLOCK_BYTES & -BLOCK_BYTES, 16);

#if BLOCK_BYTES % 4 == 0
#define Bytes uvec4
#define words_of(bytes) (bytes)

Bytes load_bytes(index_t offset, uint count) {
  if (count <= BLOCK_ALIGNMENT) return load_aligned(offset, count);
  uvec4 words = uvec4(0);
  UNROLLED(i, 16 / BLOCK_ALIGNMENT) {
    if (i * BLOCK_ALIGNMENT >= count) continue;
    const uvec4 unit = load_aligned(offset + i * BLOCK_ALIGNMENT, BLOCK_ALIGNMENT);
    UNROLLED(j, BLOCK_ALIGNMENT / 4) words[i * BLOCK_ALIGNMENT / 4 + j] = unit[j];
  }
  return words;
}
#else
// They are loaded as the aligned units that cover them, and shifted into place when they are used.
struct Bytes {
  uint words[(16 + UNIT_BYTES) / 4];
  uint skipped;
};

Bytes load_bytes(index_t offset, uint count) {
  Bytes bytes;
  bytes.skipped = uint(offset) % UNIT_BYTES;
  UNROLLED(i, bytes.words.length()) bytes.words[i] = 0;
#if CHECKED
  if (!may_read_weights(offset, count)) return bytes;
#endif
  const uint64_t first = weights_address() + uint64_t(offset - bytes.skipped);
  UNROLLED(i, 16 / UNIT_BYTES + 1) {
    if (i * UNIT_BYTES >= count + UNIT_BYTES - BLOCK_ALIGNMENT) continue;
    // A unit that holds none of the bytes could lie outside the buffer's memory.
    const bool is_needed = i * UNIT_BYTES < count || i * UNIT_BYTES < bytes.skipped + count;
    const uvec4 unit = read_unit(first, is_needed ? i * UNIT_BYTES : 0, UNIT_BYTES);
    UNROLLED(j, UNIT_BYTES / 4) bytes.words[i * UNIT_BYTES / 4 + j] = unit[j];
  }
  return bytes;
}

uvec4 words_of(Bytes bytes) {
#if UNIT_BYTES == 16
  UNROLLED(i, 6) bytes.words[i] = (bytes.skipped & 8) != 0 ? bytes.words[i + 2] : bytes.words[i];
  UNROLLED(i, 5) bytes.words[i] = (bytes.skipped & 4) != 0 ? bytes.words[i + 1] : bytes.words[i];
#endif
  uvec4 words;
  UNROLLED(i, 4) {
    const uint64_t pair = packUint2x32(uvec2(bytes.words[i], bytes.words[i + 1]));
    words[i] = uint(pair >> bytes.skipped % 4 * 8);
  }
  return words;
}
#endif

// The first or the second half of 8 or 16 bytes.
uvec4 half_of(uvec4 words, uint which, uint count) {
  return which == 0 ? words : count == 8 ? words.yyyy : words.zwzw;
}

// Returns a field of `bits` bits, less `bias`. This is the magic-number conversion: the field
// becomes the mantissa of a power of two, which is then subtracted. An int-to-float instruction is
// much slower. The power comes from an argument, since only one constant fits the instruction that
// masks and inserts. In float16, the fields at one place in both halves of a word share that work.
float integer_in(uint word, uint first_bit, uint bits, uint bias) {
#if HAS_FLOAT16
  const uint shift = first_bit % 16 + bits <= 10 ? 0 : 8;
  const uint bit = first_bit % 16 - shift;
  const uint powers = uint(args.zero) + (25 - bit << 10) * 0x10001u;
  const uint fields = word >> shift & ((1u << bits) - 1 << bit) * 0x10001u;
  const f16vec2 integers = unpackFloat2x16(powers | fields) - f16vec2((1u << 10 - bit) + bias);
  return float(integers[first_bit / 16]);
#else
  const uint shift = first_bit + bits <= 23 ? 0 : 16;
  const uint bit = first_bit - shift;
  const uint power = uint(args.zero) + (150 - bit << 23);
  precise float integer = uintBitsToFloat(power | word >> shift & (1u << bits) - 1 << bit) -
                          float((1u << 23 - bit) + bias);
  return integer;
#endif
}

// The same for the low bits of byte i.
float integer_in_byte(uvec4 words, uint i, uint bits, uint bias) {
  return integer_in(words[i / 4], i % 4 * 8, bits, bias);
}

#ifdef CODE_TABLE
// In shared memory each entry has a bank of its own, so a subgroup's look-ups never conflict.
shared float code_table[16];

float look_up(uint word, uint first_bit) {
  return code_table[bitfieldExtract(word >> first_bit % 8 & 0x0F0F0F0Fu, int(first_bit / 8 * 8),
                                    8)];
}
#endif
