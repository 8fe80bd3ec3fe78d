// The ArgumentTable of a Launch. A shader first sets table_row, to less than args.table_rows; the
// accessors of memory.glsl and the macros below then mean that row's entry of each column.
uint table_row;

#define CELL(row, column) args.cells[(row) * TABLE_COLUMNS + column]
#define index_cell_of(row, name) index_t(CELL(row, PASTE(name, _COLUMN)))
#define index_cell(name) index_cell_of(table_row, name)
#define value_cell(name) value_from_bits(CELL(table_row, PASTE(name, _COLUMN)))

T value_from_bits(uint64_t bits) {
#if defined(T_IS_float64)
  return packDouble2x32(unpackUint2x32(bits));
#elif defined(T_IS_float32)
  return uintBitsToFloat(uint(bits));
#else
  return T(bits);
#endif
}
