// The functions behind memory.glsl's atomic macros. accessors.glsl includes this for each BUFFER
// that Launch::atomic binds. Each cell is named, because SPIRV-Cross translates an atomic operation
// to Metal only if it can trace it to a variable.
#ifndef ATOMIC_MEMORY
#define ATOMIC_MEMORY
#define DECLARE_CELL(Name, bytes, Unit) \
  layout(buffer_reference, buffer_reference_align = bytes) coherent buffer Name { Unit unit; };
DECLARE_CELL(Cell4, 4, uint)
DECLARE_CELL(Cell8, 8, uint64_t)
DECLARE_CELL(FloatCell, 4, float)
#endif

#define OWN_ADDRESS(i) (address_of(BUFFER) + uint64_t(i) * BUFFER_BYTES)
#if BUFFER_BYTES == 8
#extension GL_EXT_shader_atomic_int64 : require
#define OWN_WORD uint64_t
#define OWN_CELL Cell8
#define TO_WORD(value) packUint2x32(OWN_ENCODE(value))
#define FROM_WORD(word) OWN_DECODE(unpackUint2x32(word))
#else
#define OWN_WORD uint
#define OWN_CELL Cell4
#define TO_WORD(value) OWN_ENCODE(value)
#define FROM_WORD(word) OWN_DECODE(word)
#endif

// A first guess for swap_, which corrects a stale one.
OWN_WORD OWN(peek_)(index_t i) {
  return OWN(may_touch_)(i, 1) ? OWN_CELL(OWN_ADDRESS(i)).unit : OWN_WORD(0);
}

OWN_VALUE OWN(from_word_)(OWN_WORD word) { return FROM_WORD(word); }

// Stores `value` if the element still holds `expected`, and otherwise updates `expected`.
bool OWN(swap_)(index_t i, inout OWN_WORD expected, OWN_VALUE value) {
  if (!OWN(may_touch_)(i, 1)) return true;
  OWN_CELL cell = OWN_CELL(OWN_ADDRESS(i));
  const OWN_WORD found = atomicCompSwap(cell.unit, expected, TO_WORD(value));
  const bool is_stored = found == expected;
  expected = found;
  return is_stored;
}

#if !BUFFER_IS_FLOAT
OWN_VALUE OWN(atomic_add_)(index_t i, OWN_VALUE value) {
  if (!OWN(may_touch_)(i, 1)) return value;
  OWN_CELL cell = OWN_CELL(OWN_ADDRESS(i));
  return FROM_WORD(atomicAdd(cell.unit, TO_WORD(value)));
}
#elif BUFFER_BYTES == 4 && HAS_FLOAT_ATOMICS
#extension GL_EXT_shader_atomic_float : require
float OWN(atomic_add_)(index_t i, float value) {
  if (!OWN(may_touch_)(i, 1)) return value;
  FloatCell cell = FloatCell(OWN_ADDRESS(i));
  return atomicAdd(cell.unit, value);
}
#else
OWN_VALUE OWN(atomic_add_)(index_t i, OWN_VALUE value) {
  OWN_WORD word = OWN(peek_)(i);
  while (!OWN(swap_)(i, word, FROM_WORD(word) + value)) {
  }
  return FROM_WORD(word);
}
#endif

#undef OWN_ADDRESS
#undef OWN_WORD
#undef OWN_CELL
#undef TO_WORD
#undef FROM_WORD
