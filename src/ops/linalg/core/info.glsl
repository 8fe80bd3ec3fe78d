// Records LAPACK's `info`: the first step that failed, counted from 1, or 0. `failed` counts within
// a panel that starts at step args.first. One thread of a matrix calls this.
void record_info(uint failed) {
  const index_t offset = batch * args.info_stride;
  if (args.first != 0 && (failed == 0 || load(info, offset) != 0)) return;
  store(info, offset, failed == 0 ? 0 : int(args.first) + int(failed));
}
