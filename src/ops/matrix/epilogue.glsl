// From a finished sum to the output: scaling, the addend, and the store.

#if COLUMNS_SPAN_IMAGES
#define OFFSET_IN(strides, batch, row, column)                                          \
  (batch * strides[0] + row * strides[1] + quotient(column, args.pixels) * strides[2] + \
   (column - quotient(column, args.pixels) * args.pixels.value) * strides[3])
#else
#define OFFSET_IN(strides, batch, row, column) \
  (batch * strides[0] + row * strides[1] + column * strides[2])
#endif

T finish(index_t batch, index_t row, index_t column, T sum) {
#if HAS_ADDEND
  const T added = T(load(addend, OFFSET_IN(args.addend_strides, batch, row, column)));
  return args.alpha * sum + args.beta * added;
#else
  return args.alpha * sum;
#endif
}

// Stores the sums of neighbouring columns, less any that are outside the output.
void store_sums(index_t batch, index_t row, index_t first_column, T sums[OUTPUT_RUN]) {
  if (row >= args.rows) return;
#if STORES_RUNS
  if (first_column + OUTPUT_RUN <= args.columns) {
    UNROLLED(i, OUTPUT_RUN) sums[i] = finish(batch, row, first_column + i, sums[i]);
    store_run(dst, OFFSET_IN(args.dst_strides, batch, row, first_column), sums);
    return;
  }
#endif
  UNROLLED(i, OUTPUT_RUN) {
    const index_t column = first_column + i;
    if (column >= args.columns) return;
    store(dst, OFFSET_IN(args.dst_strides, batch, row, column),
          finish(batch, row, column, sums[i]));
  }
}
