// The fused cells that PyTorch's LSTM and GRU call on every device but the CPU.
#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "aten/kernels/without_float64.h"
#include "ops/recurrent/cells.h"

namespace pumice::aten {
namespace {

// The CPU has no such operators, so there is nothing to fall back to.
void check_state(const Tensor& state) {
  TORCH_CHECK(state.dim() == 2, "Expected a 2-dimensional state, but got ", state.sizes());
  TORCH_CHECK_NOT_IMPLEMENTED(state.is_floating_point(),
                              "Recurrent cells have no Vulkan kernel for ", state.scalar_type());
}

void check_sizes(const char* name, const OptionalTensor& tensor, IntArrayRef sizes) {
  if (!is_given(tensor)) return;
  TORCH_CHECK(tensor->sizes() == sizes, "Expected ", name, " to have size ", sizes, ", but got ",
              tensor->sizes());
}

ops::Gates gates_of(const Tensor& projection, const OptionalTensor& bias, const Tensor& state,
                    int64_t gates) {
  check_sizes("the gates", projection, {state.size(0), gates * state.size(1)});
  check_sizes("a bias", bias, {gates * state.size(1)});
  return {view_of(projection), view_of(bias)};
}

Tensor with_bias(const Tensor& projection, const OptionalTensor& bias) {
  return is_given(bias) ? projection.add(*bias) : projection;
}

Tensor slices_like(const Tensor& state, int64_t slices = 1) {
  return empty({state.size(0), slices * state.size(1)}, state.options());
}

Tensor bias_gradient(const Tensor& gates_grad, bool has_bias) {
  return has_bias ? gates_grad.sum(0) : Tensor();
}

std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                             const Tensor& cell, const OptionalTensor& input_bias,
                                             const OptionalTensor& hidden_bias) {
  check_state(cell);
  const ops::Gates input = gates_of(input_gates, input_bias, cell, ops::kLstmGates);
  const ops::Gates hidden = gates_of(hidden_gates, hidden_bias, cell, ops::kLstmGates);
  if (device_lacks_dtype(cell)) {
    return composed::lstm_cell(with_bias(input_gates, input_bias),
                               with_bias(hidden_gates, hidden_bias), cell);
  }
  Tensor new_hidden = slices_like(cell);
  Tensor new_cell = slices_like(cell);
  Tensor workspace = slices_like(cell, ops::kLstmGates);
  ops::lstm_cell(gpu_of(cell), input, hidden, view_of(cell), view_of(new_hidden), view_of(new_cell),
                 view_of(workspace));
  return {std::move(new_hidden), std::move(new_cell), std::move(workspace)};
}

std::tuple<Tensor, Tensor, Tensor> lstm_cell_backward(const OptionalTensor& new_hidden_grad,
                                                      const OptionalTensor& new_cell_grad,
                                                      const Tensor& cell, const Tensor& new_cell,
                                                      const Tensor& workspace, bool has_bias) {
  if (!is_given(new_hidden_grad) && !is_given(new_cell_grad)) return {};
  check_state(cell);
  check_sizes("grad_hy", new_hidden_grad, cell.sizes());
  check_sizes("grad_cy", new_cell_grad, cell.sizes());
  check_sizes("cy", new_cell, cell.sizes());
  check_sizes("the workspace", workspace, {cell.size(0), ops::kLstmGates * cell.size(1)});
  Tensor gates_grad;
  Tensor cell_grad;
  if (device_lacks_dtype(cell)) {
    std::tie(gates_grad, cell_grad) =
        composed::lstm_cell_backward(new_hidden_grad, new_cell_grad, cell, new_cell, workspace);
  } else {
    gates_grad = slices_like(cell, ops::kLstmGates);
    cell_grad = slices_like(cell);
    ops::lstm_cell_backward(gpu_of(cell), view_of(new_hidden_grad), view_of(new_cell_grad),
                            view_of(cell), view_of(new_cell), view_of(workspace),
                            view_of(gates_grad), view_of(cell_grad));
  }
  return {gates_grad, cell_grad, bias_gradient(gates_grad, has_bias)};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                    const Tensor& state, const OptionalTensor& input_bias,
                                    const OptionalTensor& hidden_bias) {
  check_state(state);
  const ops::Gates input = gates_of(input_gates, input_bias, state, ops::kGruGates);
  const ops::Gates hidden = gates_of(hidden_gates, hidden_bias, state, ops::kGruGates);
  if (device_lacks_dtype(state)) {
    return composed::gru_cell(with_bias(input_gates, input_bias),
                              with_bias(hidden_gates, hidden_bias), state);
  }
  Tensor new_state = slices_like(state);
  Tensor workspace = slices_like(state, ops::kGruWorkspaceSlices);
  ops::gru_cell(gpu_of(state), input, hidden, view_of(state), view_of(new_state),
                view_of(workspace));
  return {std::move(new_state), std::move(workspace)};
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> gru_cell_backward(const Tensor& grad,
                                                                     const Tensor& workspace,
                                                                     bool has_bias) {
  check_state(grad);
  check_sizes("the workspace", workspace, {grad.size(0), ops::kGruWorkspaceSlices * grad.size(1)});
  Tensor input_grad;
  Tensor hidden_grad;
  Tensor state_grad;
  if (device_lacks_dtype(grad)) {
    std::tie(input_grad, hidden_grad, state_grad) = composed::gru_cell_backward(grad, workspace);
  } else {
    input_grad = slices_like(grad, ops::kGruGates);
    hidden_grad = slices_like(grad, ops::kGruGates);
    state_grad = slices_like(grad);
    ops::gru_cell_backward(gpu_of(grad), view_of(grad), view_of(workspace), view_of(input_grad),
                           view_of(hidden_grad), view_of(state_grad));
  }
  return {input_grad, hidden_grad, state_grad, bias_gradient(input_grad, has_bias),
          bias_gradient(hidden_grad, has_bias)};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_thnn_fused_lstm_cell", lstm_cell);
  add_kernel(library, "_thnn_fused_lstm_cell_backward_impl", lstm_cell_backward);
  add_kernel(library, "_thnn_fused_gru_cell", gru_cell);
  add_kernel(library, "_thnn_fused_gru_cell_backward", gru_cell_backward);
}

}  // namespace pumice::aten
