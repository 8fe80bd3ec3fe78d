// The gradients of gru.comp, with a thread for each element of the state.
#include "ops/recurrent/cell.glsl"

void main() {
  if (!find_element()) return;
  const T d_new_state = load_slice(new_state_grad, 0);
  const T reset = load_slice(workspace, GRU_RESET);
  const T update = load_slice(workspace, GRU_UPDATE);
  const T candidate = load_slice(workspace, GRU_CANDIDATE);
  const T d_candidate = d_new_state * (1 - update) * tanh_derivative(candidate);
  const T d_reset =
      d_candidate * load_slice(workspace, GRU_BEFORE_RESET) * sigmoid_derivative(reset);
  const T d_update =
      d_new_state * (load_slice(workspace, GRU_STATE) - candidate) * sigmoid_derivative(update);
  store_slice(input_grad, GRU_RESET, d_reset);
  store_slice(input_grad, GRU_UPDATE, d_update);
  store_slice(input_grad, GRU_CANDIDATE, d_candidate);
  store_slice(hidden_grad, GRU_RESET, d_reset);
  store_slice(hidden_grad, GRU_UPDATE, d_update);
  store_slice(hidden_grad, GRU_CANDIDATE, d_candidate * reset);
  store_slice(state_grad, 0, d_new_state * update);
}
