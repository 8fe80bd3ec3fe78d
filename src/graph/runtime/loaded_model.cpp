#include "graph/runtime/loaded_model.h"

#include "graph/runtime/constants.h"

namespace pumice::graph {

LoadedModel::LoadedModel(gpu::Device& device, const Archive& archive)
    : device_(device), signature_(archive.signature()), initial_state_(archive) {
  Folding folding = fold(archive.graph(), signature_.count_variables());
  constants_ = load_constants(device, archive, folding);
  program_.emplace(device, std::move(folding.each_run), signature_.count_variables());
}

std::vector<int64_t> LoadedModel::bind(std::vector<View>& inputs) const {
  std::vector<int64_t> symbols = signature_.bind(inputs);
  inputs.reserve(signature_.count_variables() + constants_.size());
  inputs.insert(inputs.end(), initial_state_.layouts().begin(), initial_state_.layouts().end());
  for (const OwnedView& constant : constants_) inputs.push_back(constant.view);
  return symbols;
}

void LoadedModel::attach(ModelState& state, std::span<View> inputs) const {
  if (state.tensors.empty()) state.tensors = initial_state_.upload(device_);
  size_t place = signature_.inputs().size();
  for (const OwnedView& tensor : state.tensors) inputs[place++].data = tensor.view.data;
}

std::vector<OwnedView> LoadedModel::run(std::vector<View> inputs, ModelState& state) {
  std::vector<int64_t> symbols = bind(inputs);
  if (signature_.state().empty() && !program_->is_random()) {
    ops::PhiloxState unused{};
    return program_->run(inputs, std::move(symbols), unused);
  }
  const std::lock_guard lock(state.mutex);
  attach(state, inputs);
  return program_->run(inputs, std::move(symbols), state.philox);
}

std::string LoadedModel::describe_plan(std::vector<View> inputs, ModelState& state) {
  std::vector<int64_t> symbols = bind(inputs);
  if (program_->count_stages() == 1) return program_->describe(inputs, std::move(symbols), {});
  const std::lock_guard lock(state.mutex);
  attach(state, inputs);
  return program_->describe(inputs, std::move(symbols), state.philox);
}

// It takes new memory, which no earlier fault has tainted, and frees the old first.
void LoadedModel::reset(ModelState& state) const {
  const std::lock_guard lock(state.mutex);
  state.philox.offset = 0;
  if (state.tensors.empty()) return;
  state.tensors.clear();
  state.tensors = initial_state_.upload(device_);
}

}  // namespace pumice::graph
