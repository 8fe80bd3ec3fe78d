// One step of an LSTM cell, with a thread for each element of the state.
#include "ops/recurrent/cell.glsl"

void main() {
  if (!find_element()) return;
  T gates[4];
  UNROLLED(gate, 4) {
    const T sum = from_input(gate) + from_hidden(gate);
    gates[gate] = gate == LSTM_CANDIDATE ? math_tanh(sum) : math_sigmoid(sum);
  }
  const T next =
      gates[LSTM_FORGET] * load_slice(cell, 0) + gates[LSTM_INPUT] * gates[LSTM_CANDIDATE];
  store_slice(new_cell, 0, next);
  store_slice(new_hidden, 0, gates[LSTM_OUTPUT] * math_tanh(next));
  UNROLLED(gate, 4) store_slice(workspace, gate, gates[gate]);
}
