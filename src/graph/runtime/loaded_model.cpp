#include "graph/runtime/loaded_model.h"

#include "gpu/memory/transfer.h"
#include "graph/runtime/constant_folding.h"

namespace pumice::graph {
namespace {

std::shared_ptr<gpu::Buffer> allocate(gpu::Device& device, int64_t bytes) {
  return std::make_shared<gpu::Buffer>(device.memory().allocate(bytes));
}

// Indexed by the graph's value numbers.
std::map<int, OwnedView> upload_weights(gpu::Device& device, const Archive& archive) {
  const Graph& graph = archive.graph();
  std::map<std::string, std::shared_ptr<gpu::Buffer>> entries;
  std::map<int, OwnedView> weights;
  auto id = graph.inputs.end() - std::ssize(archive.weights());
  for (const Archive::Weight& weight : archive.weights()) {
    std::shared_ptr<gpu::Buffer>& buffer = entries[weight.entry];
    if (!buffer) {
      const std::string bytes = archive.read(weight.entry);
      buffer = allocate(device, std::ssize(bytes));
      gpu::upload(device, bytes.data(), {buffer->pointer(), std::ssize(bytes)});
    }
    const Value& value = graph.values[*id];
    weights[*id++] = {buffer,
                      {buffer->pointer() + weight.offset * bytes_of(value.dtype), value.dtype,
                       value.evaluate_sizes({}), weight.strides}};
  }
  return weights;
}

std::vector<OwnedView> run_plan(gpu::Device& device, const Plan& plan,
                                std::span<const View> inputs) {
  std::vector<OwnedView> outputs;
  std::vector<gpu::Pointer> pointers;
  for (const View& layout : plan.outputs()) {
    pointers.push_back(outputs.emplace_back(allocate_like(device, layout)).view.data);
  }
  plan.run(inputs, pointers);
  return outputs;
}

}  // namespace

OwnedView allocate_like(gpu::Device& device, const View& layout) {
  OwnedView held{allocate(device, layout.count() * bytes_of(layout.dtype)), layout};
  held.view.data = held.buffer->pointer();
  return held;
}

LoadedModel::LoadedModel(gpu::Device& device, const Archive& archive)
    : device_(device), signature_(archive.signature()) {
  const size_t given = signature_.inputs().size();
  Folding folding = fold(archive.graph(), given);
  std::map<int, OwnedView> constants = upload_weights(device, archive);

  std::vector<View> weights;
  weights.reserve(folding.once.inputs.size());
  for (const int value : folding.once.inputs) weights.push_back(constants.at(value).view);
  const std::vector<OwnedView> made =
      run_plan(device, Plan(device, folding.once, weights, {}), weights);
  for (size_t i = 0; i < made.size(); ++i) constants[folding.once.outputs[i].value] = made[i];

  for (const int value : std::span(folding.each_run.inputs).subspan(given)) {
    constants_.push_back(constants.at(value));
  }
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
  return run_plan(device_, *made, inputs);
}

}  // namespace pumice::graph
