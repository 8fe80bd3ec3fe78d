// The gates of LSTM and GRU cells, after their matrix products. States are (batch, hidden), and
// gates lie side by side in rows of 4 * hidden (LSTM) or 3 * hidden (GRU) elements.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

constexpr int64_t kLstmGates = 4;
constexpr int64_t kGruGates = 3;

// How many numbers a GRU cell keeps of each element for its gradient. An LSTM cell keeps its gates.
constexpr int64_t kGruKept = 5;

// One matrix product, and the vector that has yet to be added to its rows.
struct Gates {
  View products;
  std::optional<View> bias;
};

void lstm_cell(Device& device, const Gates& input, const Gates& hidden, const View& cell,
               const View& new_hidden, const View& new_cell, const View& kept);

// An absent gradient is zero. Both products have the same gradient.
void lstm_cell_backward(Device& device, const std::optional<View>& new_hidden_grad,
                        const std::optional<View>& new_cell_grad, const View& cell,
                        const View& new_cell, const View& kept, const View& gates_grad,
                        const View& cell_grad);

void gru_cell(Device& device, const Gates& input, const Gates& hidden, const View& state,
              const View& new_state, const View& kept);

void gru_cell_backward(Device& device, const View& new_state_grad, const View& kept,
                       const View& input_gates_grad, const View& hidden_gates_grad,
                       const View& state_grad);

}  // namespace pumice::ops
