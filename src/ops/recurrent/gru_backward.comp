// The gradients of gru.comp, with a thread for each element of the state.
#include "ops/recurrent/cell.glsl"

void main() {
  if (!find_element()) return;
  const T of_result = load_part(new_state_grad, 0);
  const T reset = load_part(kept, GRU_RESET);
  const T update = load_part(kept, GRU_UPDATE);
  const T candidate = load_part(kept, GRU_CANDIDATE);
  const T of_candidate = of_result * (1 - update) * tanh_slope(candidate);
  const T of_reset = of_candidate * load_part(kept, GRU_BEFORE_RESET) * sigmoid_slope(reset);
  const T of_update = of_result * (load_part(kept, GRU_STATE) - candidate) * sigmoid_slope(update);
  store_part(input_grad, GRU_RESET, of_reset);
  store_part(input_grad, GRU_UPDATE, of_update);
  store_part(input_grad, GRU_CANDIDATE, of_candidate);
  store_part(hidden_grad, GRU_RESET, of_reset);
  store_part(hidden_grad, GRU_UPDATE, of_update);
  store_part(hidden_grad, GRU_CANDIDATE, of_candidate * reset);
  store_part(state_grad, 0, of_result * update);
}
