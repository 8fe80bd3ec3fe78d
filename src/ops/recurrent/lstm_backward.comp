// The gradients of lstm.comp, with a thread for each element of the state.
#include "ops/recurrent/cell.glsl"

void main() {
  if (!find_element()) return;
  T gates[4];
  UNROLLED(gate, 4) gates[gate] = load_slice(workspace, gate);
  const T previous = load_slice(cell, 0);
  const T tanh_cell = math_tanh(load_slice(new_cell, 0));

  T d_hidden = 0, d_cell = 0;
#ifdef new_hidden_grad_DTYPE
  d_hidden = load_slice(new_hidden_grad, 0);
#endif
#ifdef new_cell_grad_DTYPE
  d_cell = load_slice(new_cell_grad, 0);
#endif
  d_cell += d_hidden * gates[LSTM_OUTPUT] * tanh_derivative(tanh_cell);

  const T d_gates[4] = T[4](d_cell * gates[LSTM_CANDIDATE], d_cell * previous,
                            d_cell * gates[LSTM_INPUT], d_hidden * tanh_cell);
  UNROLLED(gate, 4) {
    const T derivative =
        gate == LSTM_CANDIDATE ? tanh_derivative(gates[gate]) : sigmoid_derivative(gates[gate]);
    store_slice(gates_grad, gate, d_gates[gate] * derivative);
  }
  store_slice(cell_grad, 0, d_cell * gates[LSTM_FORGET]);
}
