// Reads and validates the bounds of segments, which are offsets like the row pointers of CSR.

int64_t bound_at(index_t number) { return int64_t(load(bounds, number * args.bound_stride)); }

// Finds the elements of the segment that starts at bound `number`. A bad segment is reported, and
// is empty.
void find_segment(index_t number, out index_t begin, out index_t end) {
  const int64_t first = bound_at(number), last = bound_at(number + 1);
  const bool is_valid = first >= 0 && first <= last && last <= int64_t(args.elements);
  if (!is_valid) report(first < 0 ? first : last, int64_t(args.elements));
  begin = is_valid ? index_t(first) : 0;
  end = is_valid ? index_t(last) : 0;
}
