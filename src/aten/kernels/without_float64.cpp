#include "aten/kernels/without_float64.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/tanh_backward.h>

#include <algorithm>
#include <array>

#include "ops/recurrent/cells.h"

namespace pumice::aten::composed {
namespace {

template <size_t kCount>
std::array<Tensor, kCount> parts_of(const Tensor& rows) {
  std::array<Tensor, kCount> parts;
  std::ranges::move(rows.tensor_split(static_cast<int64_t>(kCount), 1), parts.begin());
  return parts;
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input, const Tensor& hidden,
                                             const Tensor& cell) {
  const Tensor gates = input + hidden;
  const auto [entry, forget, candidate, output] = parts_of<ops::kLstmGates>(gates);
  const Tensor new_cell = forget.sigmoid_() * cell + entry.sigmoid_() * candidate.tanh_();
  return {output.sigmoid_() * new_cell.tanh(), new_cell, gates};
}

std::tuple<Tensor, Tensor> lstm_cell_backward(const OptionalTensor& new_hidden_grad,
                                              const OptionalTensor& new_cell_grad,
                                              const Tensor& cell, const Tensor& new_cell,
                                              const Tensor& workspace) {
  const auto or_zeros = [&](const OptionalTensor& grad) {
    return is_given(grad) ? *grad : cell.new_zeros(cell.sizes());
  };
  const auto [entry, forget, candidate, output] = parts_of<ops::kLstmGates>(workspace);
  const Tensor squashed = new_cell.tanh();
  const Tensor grad_hidden = or_zeros(new_hidden_grad);
  const Tensor grad_cell =
      or_zeros(new_cell_grad) + at::tanh_backward(grad_hidden * output, squashed);
  return {at::cat({at::sigmoid_backward(grad_cell * candidate, entry),
                   at::sigmoid_backward(grad_cell * cell, forget),
                   at::tanh_backward(grad_cell * entry, candidate),
                   at::sigmoid_backward(grad_hidden * squashed, output)},
                  1),
          grad_cell * forget};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& input, const Tensor& hidden,
                                    const Tensor& state) {
  const auto [input_reset, input_update, input_candidate] = parts_of<ops::kGruGates>(input);
  const auto [hidden_reset, hidden_update, before_reset] = parts_of<ops::kGruGates>(hidden);
  const Tensor reset = (input_reset + hidden_reset).sigmoid();
  const Tensor update = (input_update + hidden_update).sigmoid();
  const Tensor candidate = (input_candidate + reset * before_reset).tanh();
  return {candidate + update * (state - candidate),
          at::cat({reset, update, candidate, state, before_reset}, 1)};
}

std::tuple<Tensor, Tensor, Tensor> gru_cell_backward(const Tensor& grad, const Tensor& workspace) {
  const auto [reset, update, candidate, state, before_reset] =
      parts_of<ops::kGruWorkspaceSlices>(workspace);
  const Tensor grad_candidate = at::tanh_backward(grad * (1 - update), candidate);
  const Tensor grad_reset = at::sigmoid_backward(grad_candidate * before_reset, reset);
  const Tensor grad_update = at::sigmoid_backward(grad * (state - candidate), update);
  return {at::cat({grad_reset, grad_update, grad_candidate}, 1),
          at::cat({grad_reset, grad_update, grad_candidate * reset}, 1), grad * update};
}

std::tuple<Tensor, Tensor> rms_norm_backward(const Tensor& grad, const Tensor& input,
                                             IntArrayRef shape, const Tensor& invstd,
                                             const OptionalTensor& weight) {
  const Tensor normalised = input * invstd;
  const Tensor weighted = is_given(weight) ? grad * *weight : grad;
  const Tensor along =
      (weighted * normalised).sum_to_size(invstd.sizes()) / c10::multiply_integers(shape);
  return {(weighted - normalised * along) * invstd, (grad * normalised).sum_to_size(shape)};
}

}  // namespace pumice::aten::composed
