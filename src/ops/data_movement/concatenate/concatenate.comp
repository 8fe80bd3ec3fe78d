// Moves up to PARTS parts, each made of dense rows, to their places in dst. Each part has its own
// stretch of workgroups. A thread moves STEPS runs of VECTOR_WIDTH elements, a workgroup's width
// apart.

// All of a thread's loads are inside one branch, so that they overlap.
#define LOAD_PART(number)                                                                     \
  if (part == number) {                                                                       \
    UNROLLED(step, STEPS) words[step] = load_words(src##number, sources[step], VECTOR_WIDTH); \
  }

void main() {
  uint part = 0;
  UNROLLED(later, PARTS - 1) part += uint(group_index() >= args.first_groups[later + 1]);
  const index_t count = args.counts[part];
  const index_t first =
      ((group_index() - args.first_groups[part]) * STEPS * THREADS + gl_LocalInvocationID.x) *
      VECTOR_WIDTH;
  if (first >= count) return;

  index_t sources[STEPS], targets[STEPS];
  UNROLLED(step, STEPS) {
    index_t row = min(first + step * THREADS * VECTOR_WIDTH, count - VECTOR_WIDTH);
    const index_t column = take_remainder(row, args.widths[part]);
    sources[step] = row * args.src_strides[part] + column;
    targets[step] = row * args.dst_strides[part] + column + args.dst_starts[part];
  }

  uvec4 words[STEPS];
  LOAD_PART(0)
  LOAD_PART(1)
#if PARTS > 2
  LOAD_PART(2)
  LOAD_PART(3)
  LOAD_PART(4)
  LOAD_PART(5)
#endif
#if PARTS > 6
  LOAD_PART(6)
  LOAD_PART(7)
  LOAD_PART(8)
  LOAD_PART(9)
  LOAD_PART(10)
  LOAD_PART(11)
  LOAD_PART(12)
  LOAD_PART(13)
  LOAD_PART(14)
#endif

  UNROLLED(step, STEPS) {
    if (first + step * THREADS * VECTOR_WIDTH < count)
      store_words(dst, targets[step], VECTOR_WIDTH, words[step]);
  }
}
