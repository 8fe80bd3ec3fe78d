// The GEMM epilogue: scales an accumulator, adds the addend, and stores it. See Output in output.h.

const uint OUTPUT_RANK = 3 + INNER_DIMS;

// A tile of a grouped GEMM stores only the rows of its own group.
#ifdef OFFSETS_ALONG_M
index_t END_ROW;
#else
#define END_ROW args.m
#endif

void unravel_output(index_t batch, index_t row, index_t column, out index_t at[OUTPUT_RANK]) {
#if INNER_DIMS
  UNROLLED(i, INNER_DIMS) {
    const uint dim = INNER_DIMS - 1 - i;
#if ROW_RANK > 1
    at[2 + dim] = take_remainder(row, args.inner_sizes[dim]);
#else
    at[3 + dim] = take_remainder(column, args.inner_sizes[dim]);
#endif
  }
#endif
  at[0] = batch;
  at[1] = row;
  at[1 + ROW_RANK] = column;
}

#define DEFINE_OFFSET(function, strides)                              \
  index_t function(index_t batch, index_t row, index_t column) {      \
    index_t at[OUTPUT_RANK], offset = 0;                              \
    unravel_output(batch, row, column, at);                           \
    UNROLLED(dim, OUTPUT_RANK) offset += at[dim] * args.strides[dim]; \
    return offset;                                                    \
  }
DEFINE_OFFSET(offset_in_dst, dst_strides)
#if HAS_ADDEND
DEFINE_OFFSET(offset_in_addend, addend_strides)
#endif

T scaled(index_t column, T accumulator) {
#ifdef scales_DTYPE
  accumulator *= load(scales, column * args.scale_stride);
#endif
  return args.alpha * accumulator;
}

T apply_epilogue(index_t batch, index_t row, index_t column, T accumulator) {
#if HAS_ADDEND
  return scaled(column, accumulator) +
         args.beta * T(load(addend, offset_in_addend(batch, row, column)));
#else
  return scaled(column, accumulator);
#endif
}

void store_element(index_t batch, index_t row, index_t column, T accumulator) {
  store(dst, offset_in_dst(batch, row, column), apply_epilogue(batch, row, column, accumulator));
}

#if STORES_VECTORS
void store_whole_vector(index_t batch, index_t row, index_t column, T values[OUTPUT_WIDTH]) {
#if HAS_ADDEND
  const index_t first = offset_in_addend(batch, row, column);
  VALUE(addend) added[OUTPUT_WIDTH];
#if ADDEND_IS_VECTORIZED
  load_vector(addend, first, added);
#else
  UNROLLED(i, OUTPUT_WIDTH)
    added[i] = load(addend, first + i * args.addend_strides[OUTPUT_RANK - 1]);
#endif
  UNROLLED(i, OUTPUT_WIDTH) values[i] = scaled(column + i, values[i]) + args.beta * T(added[i]);
#else
  UNROLLED(i, OUTPUT_WIDTH) values[i] = scaled(column + i, values[i]);
#endif
  store_vector(dst, offset_in_dst(batch, row, column), values);
}
#endif

// Stores the results for adjacent columns, skipping any that are outside the output.
void store_elements(index_t batch, index_t row, index_t first_column, T values[OUTPUT_WIDTH]) {
  if (row >= END_ROW) return;
#if STORES_VECTORS
  if (first_column + OUTPUT_WIDTH <= args.n) {
    store_whole_vector(batch, row, first_column, values);
    return;
  }
#endif
#if !STORES_VECTORS || HAS_PARTIAL_VECTOR
  UNROLLED(i, OUTPUT_WIDTH) {
    if (first_column + i >= args.n) return;
    store_element(batch, row, first_column + i, values[i]);
  }
#endif
}
