// For the negative log-likelihood (NLL) loss: finds the score and the class weight that a label
// selects.
#include "ops/core/loop_nest.glsl"

struct Target {
  bool is_valid;  // if false, the label is skipped, and only per_label_offset is set
  index_t per_label_offset;
  index_t score_offset;
  T weight;
};

Target target_at(index_t position) {
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(label_offset, coordinates, args.label_strides);
  LOCATE(score_offset, coordinates, args.score_strides);
  LOCATE(per_label_offset, coordinates, args.per_label_strides);
  const int64_t label = int64_t(load(labels, label_offset));
  Target target =
      Target(false, per_label_offset, score_offset + index_t(label) * args.class_stride, T(1));
  if (uint64_t(label) == args.ignore_index || !check_index(label, args.classes)) return target;
  target.is_valid = true;
#if HAS_WEIGHTS
  target.weight = load(weights, index_t(label) * args.weight_stride);
#endif
  return target;
}
