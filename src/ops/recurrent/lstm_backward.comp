// The gradients of lstm.comp, with a thread for each element of the state.
#include "ops/recurrent/cell.glsl"

void main() {
  if (!find_element()) return;
  T gates[4];
  UNROLLED(gate, 4) gates[gate] = load_part(kept, gate);
  const T earlier = load_part(cell, 0);
  const T squashed = math_tanh(load_part(new_cell, 0));

  T of_hidden = 0, of_cell = 0;
#ifdef new_hidden_grad_DTYPE
  of_hidden = load_part(new_hidden_grad, 0);
#endif
#ifdef new_cell_grad_DTYPE
  of_cell = load_part(new_cell_grad, 0);
#endif
  of_cell += of_hidden * gates[LSTM_OUTPUT] * tanh_slope(squashed);

  const T of_gates[4] = T[4](of_cell * gates[LSTM_CANDIDATE], of_cell * earlier,
                             of_cell * gates[LSTM_INPUT], of_hidden * squashed);
  UNROLLED(gate, 4) {
    const T slope = gate == LSTM_CANDIDATE ? tanh_slope(gates[gate]) : sigmoid_slope(gates[gate]);
    store_part(gates_grad, gate, of_gates[gate] * slope);
  }
  store_part(cell_grad, 0, of_cell * gates[LSTM_FORGET]);
}
