#include "graph/runtime/loaded_model.h"

#include "gpu/memory/transfer.h"
#include "graph/runtime/constant_folding.h"

namespace pumice::graph {
namespace {

std::shared_ptr<gpu::Buffer> allocate(gpu::Device& device, int64_t bytes) {
  return std::make_shared<gpu::Buffer>(device.memory().allocate(bytes));
}

// The weights, and what is made of them, by the graph's value numbers. A weight is uploaded only
// when it is first asked for.
class Constants {
 public:
  Constants(gpu::Device& device, const Archive& archive) : device_(device), archive_(archive) {
    auto value = archive.graph().inputs.end() - std::ssize(archive.weights());
    for (const Archive::Weight& weight : archive.weights()) weights_[*value++] = &weight;
  }

  const OwnedView& get(int value) {
    if (!held_.contains(value)) held_[value] = load(value);
    return held_[value];
  }

  void set(int value, OwnedView made) { held_[value] = std::move(made); }
  void drop(int value) { held_.erase(value); }

 private:
  OwnedView load(int number) {
    const Archive::Weight& weight = *weights_.at(number);
    std::shared_ptr<gpu::Buffer> buffer = entries_[weight.entry].lock();
    if (!buffer) entries_[weight.entry] = buffer = upload(weight.entry);
    const Value& value = archive_.graph().values[number];
    return {buffer,
            {buffer->pointer() + weight.offset * bytes_of(value.dtype), value.dtype,
             value.evaluate_sizes({}), weight.strides}};
  }

  std::shared_ptr<gpu::Buffer> upload(const std::string& entry) const {
    const Zip& zip = archive_.zip();
    auto buffer = allocate(device_, static_cast<int64_t>(zip.entry(entry).size));
    zip.read_in_pieces(entry, [&](uint64_t offset, std::string_view piece) {
      gpu::upload(device_, piece.data(),
                  {buffer->pointer() + static_cast<int64_t>(offset), std::ssize(piece)});
    });
    return buffer;
  }

  gpu::Device& device_;
  const Archive& archive_;
  std::map<int, const Archive::Weight*> weights_;
  std::map<std::string, std::weak_ptr<gpu::Buffer>> entries_;  // which tied weights share
  std::map<int, OwnedView> held_;
};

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
  Constants constants(device, archive);
  Graph once{.values = archive.graph().values};
  for (FoldingStep& step : folding.steps) {
    once.inputs = std::move(step.inputs);
    once.nodes = std::move(step.nodes);
    once.outputs = std::move(step.outputs);
    std::vector<View> inputs;
    inputs.reserve(once.inputs.size());
    for (const int value : once.inputs) inputs.push_back(constants.get(value).view);
    std::vector<OwnedView> made = run_plan(device, Plan(device, once, inputs, {}), inputs);
    for (size_t i = 0; i < made.size(); ++i)
      constants.set(once.outputs[i].value, std::move(made[i]));
    for (const int value : step.last_uses) constants.drop(value);
  }
  for (const int value : std::span(folding.each_run.inputs).subspan(given)) {
    constants_.push_back(constants.get(value));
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
