// An exported model on a device: its weights uploaded, folded and repacked.
#pragma once

#include "graph/runtime/model_state.h"
#include "graph/runtime/program.h"
#include "graph/serialization/archive.h"

namespace pumice::graph {

class LoadedModel {
 public:
  LoadedModel(gpu::Device& device, const Archive& archive);

  // Queues a run, which changes `state`. The outputs are row-major.
  std::vector<OwnedView> run(std::vector<View> inputs, ModelState& state);

  void reset(ModelState& state) const;

  std::string describe_plan(std::vector<View> inputs) { return plan(inputs)->text(); }

 private:
  // Adds the state's layouts and the constants to `inputs`.
  std::shared_ptr<const Plan> plan(std::vector<View>& inputs);

  gpu::Device& device_;
  GraphSignature signature_;
  InitialState initial_state_;
  std::vector<OwnedView> constants_;
  std::optional<Program> program_;
};

}  // namespace pumice::graph
