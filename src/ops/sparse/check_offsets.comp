// A thread holds one offset against the one before it, and against the ends.
void main() {
  if (thread_index() >= args.count) return;
  index_t batch = thread_index();
  const index_t place = take_remainder(batch, args.width);
  const index_t at = batch * args.strides[0] + place * args.strides[1];
  const int64_t offset = int64_t(load(offsets, at)), entries = int64_t(args.entries);
  const bool follows = place == 0 ? offset == 0 : offset >= load(offsets, at - args.strides[1]);
  const bool fits = place + 1 == args.width.value ? offset == entries : offset <= entries;
  if (!follows || !fits) report(offset, entries);
}
