// One sample's lengths and labels. See CtcSample.
#include "ops/core/math/math.glsl"

index_t steps, states, first_label_offset;

void select_sample(index_t number) {
  steps = index_t(load(samples, 3 * number));
  states = 2 * index_t(load(samples, 3 * number + 1)) + 1;
  first_label_offset = index_t(load(samples, 3 * number + 2));
}

// Not checked against the number of classes.
int64_t class_of(index_t state) {
  if (state % 2 == 0) return int64_t(args.blank);
  return int64_t(load(targets, first_label_offset + state / 2 * args.label_stride));
}

#define OFFSET_IN(b, i, j, k)                                            \
  ((i) * args.PASTE(b, _strides)[0] + (j) * args.PASTE(b, _strides)[1] + \
   (k) * args.PASTE(b, _strides)[2])
#define load_at(b, i, j, k) load(b, OFFSET_IN(b, i, j, k))
