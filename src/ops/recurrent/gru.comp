// One step of a GRU cell, with a thread for each element of the state.
#include "ops/recurrent/cell.glsl"

void main() {
  if (!find_element()) return;
  const T reset = math_sigmoid(from_input(GRU_RESET) + from_hidden(GRU_RESET));
  const T update = math_sigmoid(from_input(GRU_UPDATE) + from_hidden(GRU_UPDATE));
  const T before_reset = from_hidden(GRU_CANDIDATE);
  const T candidate = math_tanh(from_input(GRU_CANDIDATE) + reset * before_reset);
  const T previous = load_slice(state, 0);
  store_slice(new_state, 0, candidate + update * (previous - candidate));
  store_slice(workspace, GRU_RESET, reset);
  store_slice(workspace, GRU_UPDATE, update);
  store_slice(workspace, GRU_CANDIDATE, candidate);
  store_slice(workspace, GRU_STATE, previous);
  store_slice(workspace, GRU_BEFORE_RESET, before_reset);
}
