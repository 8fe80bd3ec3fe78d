// One thread stores the Philox seed and offset that this dispatch was given.
void main() {
  store(dst, 0, int64_t(args.philox_seed));
  store(dst, 1, int64_t(args.philox_offset));
}
