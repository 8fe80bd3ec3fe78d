// What the fused LSTM and GRU cells share. A row of the gates or of the workspace is several slices
// of hidden_size elements. A thread takes one element of the state, and the same element of each
// slice.
#include "ops/core/math/math.glsl"

index_t row, column;

bool find_element() {
  row = thread_index();
  column = take_remainder(row, args.hidden_size);
  return thread_index() < args.count;
}

#define COLUMN_OF(slice) (column + (slice) * args.hidden_size.value)
#define OFFSET_OF(b, slice) \
  (row * args.PASTE(b, _strides)[0] + COLUMN_OF(slice) * args.PASTE(b, _strides)[1])
#define load_slice(b, slice) T(load(b, OFFSET_OF(b, slice)))
#define store_slice(b, slice, x) store(b, OFFSET_OF(b, slice), x)

#ifdef input_gates_DTYPE
T from_input(uint gate) {
  T sum = load_slice(input_gates, gate);
#ifdef input_bias_DTYPE
  sum += T(load(input_bias, COLUMN_OF(gate) * args.input_bias_strides[0]));
#endif
  return sum;
}

T from_hidden(uint gate) {
  T sum = load_slice(hidden_gates, gate);
#ifdef hidden_bias_DTYPE
  sum += T(load(hidden_bias, COLUMN_OF(gate) * args.hidden_bias_strides[0]));
#endif
  return sum;
}
#endif

// Derivatives in terms of the function's result y.
T sigmoid_derivative(T y) { return y * (1 - y); }
T tanh_derivative(T y) { return 1 - y * y; }

const uint LSTM_INPUT = 0, LSTM_FORGET = 1, LSTM_CANDIDATE = 2, LSTM_OUTPUT = 3;

// The last two are not gates, but slices of the workspace that the backward pass needs.
const uint GRU_RESET = 0, GRU_UPDATE = 1, GRU_CANDIDATE = 2, GRU_STATE = 3, GRU_BEFORE_RESET = 4;
