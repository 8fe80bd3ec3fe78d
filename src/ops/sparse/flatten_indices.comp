// A thread checks the indices of one entry, and makes its row-major position.
void main() {
  const index_t entry = thread_index();
  if (entry >= args.entries) return;
  int64_t key = 0;
  UNROLLED(dim, args.sizes.length()) {
    const int64_t index = int64_t(load(indices, dim * args.strides[0] + entry * args.strides[1]));
    key *= int64_t(args.sizes[dim]);
    if (check_index(index, args.sizes[dim])) key += index;
  }
  store(keys, entry, key);
}
