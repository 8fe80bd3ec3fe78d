#include "graph/runtime/loaded_model.h"

#include "graph/runtime/constants.h"

namespace pumice::graph {

LoadedModel::LoadedModel(gpu::Device& device, const Archive& archive)
    : device_(device), signature_(archive.signature()) {
  Folding folding = fold(archive.graph(), signature_.inputs().size());
  constants_ = load_constants(device, archive, folding);
  program_.emplace(std::move(folding.each_run));
}

std::shared_ptr<const Plan> LoadedModel::plan(std::vector<View>& inputs) {
  const std::vector<int64_t> symbols = signature_.bind(inputs);
  inputs.reserve(inputs.size() + constants_.size());
  for (const OwnedView& constant : constants_) inputs.push_back(constant.view);
  return program_->plan(device_, inputs, symbols);
}

std::vector<OwnedView> LoadedModel::run(std::vector<View> inputs) {
  const std::shared_ptr<const Plan> made = plan(inputs);
  std::vector<OwnedView> outputs;
  std::vector<gpu::Pointer> pointers;
  for (const View& layout : made->outputs()) {
    pointers.push_back(outputs.emplace_back(allocate_like(device_, layout)).view.data);
  }
  made->run(inputs, pointers);
  return outputs;
}

}  // namespace pumice::graph
