// Finds the score and the weight that a label picks.
#include "ops/core/loop_nest.glsl"

struct Pick {
  bool counts;  // otherwise only `in_each` has a meaning
  index_t in_each;
  index_t in_scores;
  T weight;
};

Pick pick_at(index_t position) {
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(in_labels, coordinates, args.label_strides);
  LOCATE(in_scores, coordinates, args.score_strides);
  LOCATE(in_each, coordinates, args.each_strides);
  const int64_t label = int64_t(load(labels, in_labels));
  Pick pick = Pick(false, in_each, in_scores + index_t(label) * args.class_stride, T(1));
  if (uint64_t(label) == args.ignored || !check_index(label, args.classes)) return pick;
  pick.counts = true;
#if HAS_WEIGHTS
  pick.weight = load(weights, index_t(label) * args.weight_stride);
#endif
  return pick;
}
