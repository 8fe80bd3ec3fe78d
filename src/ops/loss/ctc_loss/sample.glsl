// Reads one CTC sample's lengths and labels. `samples` is an array of CtcSample (see ctc.h).
#include "ops/core/math/math.glsl"

index_t input_length, states, first_label_offset;

void select_sample(index_t sample_index) {
  input_length = index_t(load(samples, 3 * sample_index));
  states = 2 * index_t(load(samples, 3 * sample_index + 1)) + 1;
  first_label_offset = index_t(load(samples, 3 * sample_index + 2));
}

// The class that a state emits: the blank for even states, and a label for odd ones. The caller
// must check that it is in range.
int64_t class_of(index_t state) {
  if (state % 2 == 0) return int64_t(args.blank);
  return int64_t(load(targets, first_label_offset + state / 2 * args.label_stride));
}

#define OFFSET_IN(b, i, j, k)                                            \
  ((i) * args.PASTE(b, _strides)[0] + (j) * args.PASTE(b, _strides)[1] + \
   (k) * args.PASTE(b, _strides)[2])
#define load_at(b, i, j, k) load(b, OFFSET_IN(b, i, j, k))
