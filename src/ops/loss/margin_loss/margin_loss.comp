// Multi-class and multi-label hinge loss. A thread takes one class of one sample, and computes that
// class's term of the loss or, when out_grad is bound, the gradient of its score.
index_t row;

#define OFFSET_IN(b, column) \
  (row * args.PASTE(b, _strides)[0] + (column) * args.PASTE(b, _strides)[1])

#ifdef is_label_DTYPE
const bool IS_MULTILABEL = true;
int64_t label_at(index_t index) { return load(labels, OFFSET_IN(labels, index)); }
#else
const bool IS_MULTILABEL = false;
int64_t label_at(index_t index) { return load(labels, row * args.labels_strides[0]); }
#endif

// The hinge term of one label against another class, or in the backward pass its derivative.
T hinge(index_t label, index_t other) {
  precise T excess =
      args.margin - load(scores, OFFSET_IN(scores, label)) + load(scores, OFFSET_IN(scores, other));
#ifdef out_grad_DTYPE
  T result = args.is_squared != 0 ? 2 * excess : 1;
#else
  T result = args.is_squared != 0 ? excess * excess : excess;
#endif
#ifdef weights_DTYPE
  result *= load(weights, label * args.weights_stride);
#endif
  return excess > 0 ? result : 0;
}

#ifdef out_grad_DTYPE
T sum_hinges_of_label(index_t label) {
  T sum = 0;
  for (index_t other = 0; other < args.classes.value; ++other) {
#ifdef is_label_DTYPE
    if (load(is_label, OFFSET_IN(is_label, other)) != 0) continue;
#endif
    if (other != label) sum += hinge(label, other);
  }
  return sum;
}
#endif

void main() {
  if (thread_index() >= args.count) return;
  row = thread_index();
  const index_t own_class = take_remainder(row, args.classes);
  const int64_t checked = label_at(own_class);
  if (!IS_MULTILABEL || checked != -1) check_index(checked, args.classes.value);

  T sum = 0;
  uint occurrences = 0;
  for (index_t index = 0; index < (IS_MULTILABEL ? args.classes.value : 1); ++index) {
    const uint64_t label = uint64_t(label_at(index));
    if (label >= args.classes.value) break;
    occurrences += uint(label == own_class);
    sum += hinge(index_t(label), own_class);
  }

#ifdef out_grad_DTYPE
  if (occurrences > 0) sum = -T(occurrences) * sum_hinges_of_label(own_class);
  store(dst, OFFSET_IN(dst, own_class),
        sum * args.scale * load(out_grad, row * args.out_grad_stride));
#else
  store(dst, OFFSET_IN(dst, own_class), occurrences > 0 ? 0 : sum * args.scale);
#ifdef is_label_DTYPE
  store(is_label, OFFSET_IN(is_label, own_class), T(occurrences > 0));
#endif
#endif
}
