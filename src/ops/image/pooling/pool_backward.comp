// Pooling backward for any windows, as a gather. A thread computes STORE_WIDTH elements of grad_in
// along axis 0 in each of ROWS rows along axis 1, by visiting every window that overlaps them.
// LOAD_WIDTH is more than 1 only where axis 0 is not pooled, and then it equals STORE_WIDTH.
#include "ops/image/pooling/pool_backward.glsl"

// The windows that overlap the elements from `first` to `last`.
Span windows_over(uint axis, index_t first, index_t last) {
  if (IS_POOLED[axis] == 0) return Span(first, last + 1);
  const index_t windows = args.window_counts[axis];
#if ADAPTIVE
  const Divisor inputs = args.input_counts[axis];
  return Span(quotient(first * windows, inputs), quotient((last + 1) * windows - 1, inputs) + 1);
#else
  const Divisor stride = args.window_strides[axis];
  const index_t extent = (WINDOWS[axis] - 1) * DILATIONS[axis] + 1;
  first += PADDING[axis];
  return Span(first < extent ? 0 : quotient(first - extent, stride) + 1,
              min(quotient(last + PADDING[axis], stride) + 1, windows));
#endif
}

bool contains(Span span, index_t element) { return element - span.first < span.end - span.first; }

void add_window(index_t corner[AXES], index_t window[AXES],
                inout T accumulators[ROWS][STORE_WIDTH]) {
  WindowGradient window_grads[LOAD_WIDTH];
  load_window_grads(window, window_grads);
  const Span columns = span_of(0, window[0]), rows = span_of(1, window[1]);
  UNROLLED(lane, STORE_WIDTH) {
    WindowGradient window_grad = window_grads[lane % LOAD_WIDTH];
    if (LOAD_WIDTH == 1 && !contains(columns, corner[0] + lane)) window_grad.value = T(0);
    UNROLLED(row, ROWS) {
      const T value = gradient_at(position_of(moved(moved(corner, 0, lane), 1, row)), window_grad);
      if (contains(rows, corner[1] + row)) accumulators[row][lane] += value;
    }
  }
}

// Steps to the next window within `spans`, axis 0 fastest. Returns false after the last one.
bool advance(inout index_t window[AXES], Span spans[AXES]) {
  bool carries = true;
  UNROLLED(axis, AXES) {
    if (carries) window[axis] += axis == 0 ? LOAD_WIDTH : 1;
    carries = carries && window[axis] >= spans[axis].end;
    if (carries) window[axis] = spans[axis].first;
  }
  return !carries;
}

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(corner, thread_index(), args.tiles);
  Span spans[AXES];
  index_t window[AXES];
  bool has_window = true;
  UNROLLED(axis, AXES) {
    const uint side = axis == 0 ? STORE_WIDTH : axis == 1 ? ROWS : 1;
    corner[axis] *= side;
    const index_t last = min(corner[axis] + side, args.src_sizes[axis]) - 1;
    spans[axis] = windows_over(axis, corner[axis], last);
    window[axis] = spans[axis].first;
    has_window = has_window && spans[axis].first < spans[axis].end;
  }

  T accumulators[ROWS][STORE_WIDTH];
  UNROLLED(row, ROWS)
    UNROLLED(lane, STORE_WIDTH) accumulators[row][lane] = T(0);
  for (; has_window; has_window = advance(window, spans)) add_window(corner, window, accumulators);
  UNROLLED(row, ROWS) store_gradients(moved(corner, 1, row), accumulators[row]);
}
