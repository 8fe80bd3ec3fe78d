// A thread takes one class of one sample. It finds that class's part of the loss or, given
// out_grad, the gradient of its score.
index_t row;

#define OFFSET_IN(b, column) \
  (row * args.PASTE(b, _strides)[0] + (column) * args.PASTE(b, _strides)[1])

#ifdef is_label_DTYPE
const bool HAS_LISTS = true;
int64_t label_at(index_t place) { return load(labels, OFFSET_IN(labels, place)); }
#else
const bool HAS_LISTS = false;
int64_t label_at(index_t place) { return load(labels, row * args.labels_strides[0]); }
#endif

// What the pair adds to the loss, or the slope of that.
T penalty(index_t label, index_t other) {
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
T penalties_of_label(index_t label) {
  T sum = 0;
  for (index_t other = 0; other < args.classes.value; ++other) {
#ifdef is_label_DTYPE
    if (load(is_label, OFFSET_IN(is_label, other)) != 0) continue;
#endif
    if (other != label) sum += penalty(label, other);
  }
  return sum;
}
#endif

void main() {
  if (thread_index() >= args.count) return;
  row = thread_index();
  const index_t own = take_remainder(row, args.classes);
  const int64_t checked = label_at(own);
  if (!HAS_LISTS || checked != -1) check_index(checked, args.classes.value);

  T sum = 0;
  uint mentions = 0;
  for (index_t place = 0; place < (HAS_LISTS ? args.classes.value : 1); ++place) {
    const uint64_t label = uint64_t(label_at(place));
    if (label >= args.classes.value) break;
    mentions += uint(label == own);
    sum += penalty(index_t(label), own);
  }

#ifdef out_grad_DTYPE
  if (mentions > 0) sum = -T(mentions) * penalties_of_label(own);
  store(dst, OFFSET_IN(dst, own), sum * args.scale * load(out_grad, row * args.out_grad_stride));
#else
  store(dst, OFFSET_IN(dst, own), mentions > 0 ? 0 : sum * args.scale);
#ifdef is_label_DTYPE
  store(is_label, OFFSET_IN(is_label, own), T(mentions > 0));
#endif
#endif
}
