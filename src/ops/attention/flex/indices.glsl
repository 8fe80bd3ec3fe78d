// Checks the indices with which FlexAttention's functions reach captured tensors. A bad one is
// clamped. It is an error only for a score that counts: the rest may be masked or past the end.
#ifdef REPORTS
index_t missed_size = 0;  // of a dimension that an index has missed
#endif

// A negative index counts from the end. `size` is not zero.
index_t checked_index(int index, index_t size, bool counts) {
  const index_t wrapped = index_t(index) + mix(index_t(0), size, index < 0);
#ifdef REPORTS
  missed_size = mix(missed_size, size, all(bvec2(counts, wrapped >= size)));
#endif
  return min(wrapped, size - 1);
}

index_t checked_index(int64_t index, index_t size, bool counts) {
  const uint64_t wrapped = uint64_t(index) + mix(index_t(0), size, index < 0);
#ifdef REPORTS
  missed_size = mix(missed_size, size, all(bvec2(counts, wrapped >= size)));
#endif
  return mix(size - 1, index_t(wrapped), wrapped < size);
}

// Once, at the end: a report at each load would make the main loop far longer.
void report_missed_index() {
#ifdef REPORTS
  if (missed_size != 0) report(0, int64_t(missed_size));
#endif
}
