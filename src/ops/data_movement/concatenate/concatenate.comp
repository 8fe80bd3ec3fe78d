// A batched copy for cat: moves up to INPUTS tensors, each made of dense rows, to their slices of
// dst in one dispatch. Each input has its own range of workgroups. A thread moves STEPS vectors of
// VECTOR_WIDTH elements, a workgroup's width apart.

// All of a thread's loads are inside one branch, so that they are in flight together.
#define LOAD_INPUT(number)                                                                    \
  if (input_index == number) {                                                                \
    UNROLLED(step, STEPS) words[step] = load_words(src##number, sources[step], VECTOR_WIDTH); \
  }

void main() {
  uint input_index = 0;
  UNROLLED(later, INPUTS - 1) input_index += uint(group_index() >= args.first_groups[later + 1]);
  const index_t count = args.counts[input_index];
  const index_t first = ((group_index() - args.first_groups[input_index]) * STEPS * THREADS +
                         gl_LocalInvocationID.x) *
                        VECTOR_WIDTH;
  if (first >= count) return;

  index_t sources[STEPS], targets[STEPS];
  UNROLLED(step, STEPS) {
    index_t row = min(first + step * THREADS * VECTOR_WIDTH, count - VECTOR_WIDTH);
    const index_t column = take_remainder(row, args.widths[input_index]);
    sources[step] = row * args.src_strides[input_index] + column;
    targets[step] = row * args.dst_strides[input_index] + column + args.dst_starts[input_index];
  }

  uvec4 words[STEPS];
  LOAD_INPUT(0)
  LOAD_INPUT(1)
#if INPUTS > 2
  LOAD_INPUT(2)
  LOAD_INPUT(3)
  LOAD_INPUT(4)
  LOAD_INPUT(5)
#endif
#if INPUTS > 6
  LOAD_INPUT(6)
  LOAD_INPUT(7)
  LOAD_INPUT(8)
  LOAD_INPUT(9)
  LOAD_INPUT(10)
  LOAD_INPUT(11)
  LOAD_INPUT(12)
  LOAD_INPUT(13)
  LOAD_INPUT(14)
#endif

  UNROLLED(step, STEPS) {
    if (first + step * THREADS * VECTOR_WIDTH < count)
      store_words(dst, targets[step], VECTOR_WIDTH, words[step]);
  }
}
