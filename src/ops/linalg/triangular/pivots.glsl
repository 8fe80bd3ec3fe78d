// LAPACK's pivots: step k exchanges row k and row pivots[k] - 1.

// Which row ends at `row` after the steps from `first` to `end`, or after undoing them. A pivot
// beyond args.rows is reported and skipped.
index_t source_of_row(index_t row, index_t first, index_t end, bool undoes) {
  for (index_t step = first; step < end; ++step) {
    const index_t k = undoes ? step : end - 1 - (step - first);
    const int pivot = load(pivots, ITEM(pivots, k));
#ifdef REPORTS
    if (pivot < 1 || index_t(pivot) > args.rows) {
      report(int64_t(pivot), int64_t(args.rows));
      continue;
    }
#endif
    const index_t other = index_t(pivot - 1);
    row = row == k ? other : row == other ? k : row;
  }
  return row;
}
