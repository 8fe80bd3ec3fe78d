#include "graph/runtime/loaded_model.h"

#include "graph/runtime/constants.h"

namespace pumice::graph {

LoadedModel::LoadedModel(gpu::Device& device, const Archive& archive)
    : device_(device), signature_(archive.signature()), initial_state_(archive) {
  Folding folding = fold(archive.graph(), signature_.count_variables());
  constants_ = load_constants(device, archive, folding);
  program_.emplace(std::move(folding.each_run));
}

std::shared_ptr<const Plan> LoadedModel::plan(std::vector<View>& inputs) {
  const std::vector<int64_t> symbols = signature_.bind(inputs);
  inputs.reserve(signature_.count_variables() + constants_.size());
  inputs.insert(inputs.end(), initial_state_.layouts().begin(), initial_state_.layouts().end());
  for (const OwnedView& constant : constants_) inputs.push_back(constant.view);
  return program_->plan(device_, inputs, symbols);
}

std::vector<OwnedView> LoadedModel::run(std::vector<View> inputs, ModelState& state) {
  const std::shared_ptr<const Plan> made = plan(inputs);
  std::vector<OwnedView> outputs;
  std::vector<gpu::Pointer> pointers;
  for (const View& layout : made->outputs()) {
    pointers.push_back(outputs.emplace_back(allocate_like(device_, layout)).view.data);
  }
  std::unique_lock lock(state.mutex, std::defer_lock);
  if (!signature_.state().empty() || made->philox_offsets() > 0) {
    lock.lock();
    if (state.tensors.empty()) state.tensors = initial_state_.upload(device_);
    size_t place = signature_.inputs().size();
    for (const OwnedView& tensor : state.tensors) inputs[place++].data = tensor.view.data;
  }
  made->run(inputs, pointers, lock ? state.philox : ops::PhiloxState{});
  if (lock) state.philox.offset += made->philox_offsets();
  return outputs;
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
