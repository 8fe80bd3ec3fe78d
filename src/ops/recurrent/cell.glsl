// What the cells share. A thread takes one element of the state, and the same element of each
// `part` of the wider buffers.
#include "ops/core/math/math.glsl"

index_t row, column;

bool find_element() {
  row = thread_index();
  column = take_remainder(row, args.width);
  return thread_index() < args.count;
}

#define COLUMN_OF(part) (column + (part) * args.width.value)
#define OFFSET_OF(b, part) \
  (row * args.PASTE(b, _strides)[0] + COLUMN_OF(part) * args.PASTE(b, _strides)[1])
#define load_part(b, part) T(load(b, OFFSET_OF(b, part)))
#define store_part(b, part, x) store(b, OFFSET_OF(b, part), x)

#ifdef input_gates_DTYPE
T from_input(uint gate) {
  T sum = load_part(input_gates, gate);
#ifdef input_bias_DTYPE
  sum += T(load(input_bias, COLUMN_OF(gate) * args.input_bias_strides[0]));
#endif
  return sum;
}

T from_hidden(uint gate) {
  T sum = load_part(hidden_gates, gate);
#ifdef hidden_bias_DTYPE
  sum += T(load(hidden_bias, COLUMN_OF(gate) * args.hidden_bias_strides[0]));
#endif
  return sum;
}
#endif

// Derivatives, from the function's result.
T sigmoid_slope(T y) { return y * (1 - y); }
T tanh_slope(T y) { return 1 - y * y; }

const uint LSTM_INPUT = 0, LSTM_FORGET = 1, LSTM_CANDIDATE = 2, LSTM_OUTPUT = 3;

// The last two are kept for the gradient, and are not gates.
const uint GRU_RESET = 0, GRU_UPDATE = 1, GRU_CANDIDATE = 2, GRU_STATE = 3, GRU_BEFORE_RESET = 4;
