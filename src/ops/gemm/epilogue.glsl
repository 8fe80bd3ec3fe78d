// From a finished sum to the output: scaling, the addend, and the store. See Output in output.h.

const uint OUTPUT_RANK = 3 + INNER_DIMS;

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

T scaled(index_t column, T sum) {
#ifdef scales_DTYPE
  sum *= load(scales, column * args.scale_stride);
#endif
  return args.alpha * sum;
}

T finish(index_t batch, index_t row, index_t column, T sum) {
#if HAS_ADDEND
  return scaled(column, sum) + args.beta * T(load(addend, offset_in_addend(batch, row, column)));
#else
  return scaled(column, sum);
#endif
}

void store_sum(index_t batch, index_t row, index_t column, T sum) {
  store(dst, offset_in_dst(batch, row, column), finish(batch, row, column, sum));
}

#if STORES_RUNS
void store_whole_run(index_t batch, index_t row, index_t column, T sums[OUTPUT_RUN]) {
#if HAS_ADDEND
  const index_t first = offset_in_addend(batch, row, column);
  VALUE(addend) added[OUTPUT_RUN];
#if ADDEND_HAS_RUNS
  load_vector(addend, first, added);
#else
  UNROLLED(i, OUTPUT_RUN) added[i] = load(addend, first + i * args.addend_strides[OUTPUT_RANK - 1]);
#endif
  UNROLLED(i, OUTPUT_RUN) sums[i] = scaled(column + i, sums[i]) + args.beta * T(added[i]);
#else
  UNROLLED(i, OUTPUT_RUN) sums[i] = scaled(column + i, sums[i]);
#endif
  store_vector(dst, offset_in_dst(batch, row, column), sums);
}
#endif

// Stores the sums of neighbouring columns, less any that are outside the output.
void store_sums(index_t batch, index_t row, index_t first_column, T sums[OUTPUT_RUN]) {
  if (row >= args.rows) return;
#if STORES_RUNS
  if (first_column + OUTPUT_RUN <= args.columns) {
    store_whole_run(batch, row, first_column, sums);
    return;
  }
#endif
#if !STORES_RUNS || ENDS_WITHIN_RUN
  UNROLLED(i, OUTPUT_RUN) {
    if (first_column + i >= args.columns) return;
    store_sum(batch, row, first_column + i, sums[i]);
  }
#endif
}
