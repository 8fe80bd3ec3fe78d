// Reads the offsets or indices of a grouped GEMM: see Grouping in gemm.h. Whatever they hold, what
// these functions return lies within the operands. All threads of a workgroup get the same answers.

#ifdef INDICES_OF_B
// Returns false for an index that is out of range, and then gives batch 0.
bool find_batch_of_b(index_t batch, out index_t batch_of_b) {
  int64_t index = load(grouping, batch * args.grouping_stride);
  const bool is_valid = wrap_index(index, args.batches_of_b);
  batch_of_b = is_valid ? index_t(index) : 0;
  return is_valid;
}
#else
#ifdef OFFSETS_ALONG_M
#define RAGGED_EXTENT args.m
#else
#define RAGGED_EXTENT args.k
#endif

int64_t offset_of_group(index_t group) { return load(grouping, group * args.grouping_stride); }

// What follows the last offset counts as one more group.
index_t end_of_group(index_t group) {
  if (group >= args.batches_of_b) return RAGGED_EXTENT;
  return index_t(clamp(offset_of_group(group), 0l, int64_t(RAGGED_EXTENT)));
}

index_t begin_of_group(index_t group) { return group == 0 ? 0 : end_of_group(group - 1); }

// The first workgroup does this for all.
void check_offsets() {
  if (group_index() != 0) return;
  for (index_t group = gl_LocalInvocationID.x; group < args.batches_of_b; group += THREADS) {
    const int64_t offset = offset_of_group(group);
    if (offset < int64_t(begin_of_group(group)) || offset > int64_t(RAGGED_EXTENT)) {
      report(offset, int64_t(RAGGED_EXTENT));
    }
  }
}

// Binary search for the group that owns a slot of `rows` rows, where each group has `spare` slots
// more than its share. So group g's first slot is begin_of_group(g) / rows + g * spare.
index_t find_group(index_t slot, uint rows, uint spare) {
  index_t low = 0;
  index_t high = args.batches_of_b;
  do {
    const index_t middle = (low + high) / 2;
    if (end_of_group(middle) / rows + (middle + 1) * spare <= slot) {
      low = middle + 1;
    } else {
      high = middle;
    }
  } while (low < high);
  return low;
}
#endif
