// Operators that the CPU lacks, made of ones that it has, for tensors in float64 on a device that
// cannot compute in it. Each step then falls back by itself.
#pragma once

#include "aten/core/optional_tensor.h"
#include "aten/core/tensors.h"

namespace pumice::aten {

inline bool device_lacks_dtype(const Tensor& tensor) {
  return tensor.scalar_type() == at::kDouble && !gpu_of(tensor).capabilities().float64;
}

// `input` and `hidden` are the results of a cell's two GEMMs, with their biases. A workspace from a
// forward function here suits only the backward function here.
namespace composed {

// The new hidden state, the new cell, and the workspace.
std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input, const Tensor& hidden,
                                             const Tensor& cell);

// The gradients of the gates and of the cell.
std::tuple<Tensor, Tensor> lstm_cell_backward(const OptionalTensor& new_hidden_grad,
                                              const OptionalTensor& new_cell_grad,
                                              const Tensor& cell, const Tensor& new_cell,
                                              const Tensor& workspace);

// The new state, and the workspace.
std::tuple<Tensor, Tensor> gru_cell(const Tensor& input, const Tensor& hidden, const Tensor& state);

// The gradients of the two GEMMs' results and of the state.
std::tuple<Tensor, Tensor, Tensor> gru_cell_backward(const Tensor& grad, const Tensor& workspace);

// The gradients of the input and of the weight.
std::tuple<Tensor, Tensor> rms_norm_backward(const Tensor& grad, const Tensor& input,
                                             IntArrayRef shape, const Tensor& invstd,
                                             const OptionalTensor& weight);

}  // namespace composed
}  // namespace pumice::aten
