// Fused LSTM and GRU cells: the pointwise work that follows their GEMMs. States are (batch,
// hidden), and gates lie side by side in rows of 4 * hidden (LSTM) or 3 * hidden (GRU) elements.
// The forward pass saves in `workspace` what the backward pass needs.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

constexpr int64_t kLstmGates = 4;
constexpr int64_t kGruGates = 3;

// A GRU's workspace has this many values for each element of the state. An LSTM's holds its gates.
constexpr int64_t kGruWorkspaceSlices = 5;

// The input or the hidden state times its weights, and the bias that has yet to be added.
struct Gates {
  View projection;
  std::optional<View> bias;
};

void lstm_cell(Device& device, const Gates& input, const Gates& hidden, const View& cell,
               const View& new_hidden, const View& new_cell, const View& workspace);

// An absent gradient is zero. `gates_grad` is the gradient of both projections.
void lstm_cell_backward(Device& device, const std::optional<View>& new_hidden_grad,
                        const std::optional<View>& new_cell_grad, const View& cell,
                        const View& new_cell, const View& workspace, const View& gates_grad,
                        const View& cell_grad);

void gru_cell(Device& device, const Gates& input, const Gates& hidden, const View& state,
              const View& new_state, const View& workspace);

void gru_cell_backward(Device& device, const View& new_state_grad, const View& workspace,
                       const View& input_gates_grad, const View& hidden_gates_grad,
                       const View& state_grad);

}  // namespace pumice::ops
