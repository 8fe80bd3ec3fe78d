// An exported model on a device: its weights uploaded, folded and repacked.
#pragma once

#include "graph/runtime/model_state.h"
#include "graph/runtime/staged_program.h"
#include "graph/serialization/archive.h"

namespace pumice::graph {

class LoadedModel {
 public:
  LoadedModel(gpu::Device& device, const Archive& archive);

  // Queues a run, which changes `state`. The outputs are row-major.
  std::vector<OwnedView> run(std::vector<View> inputs, ModelState& state);

  void reset(ModelState& state) const;

  // Leaves `state` as it is.
  std::string describe_plan(std::vector<View> inputs, ModelState& state);

 private:
  // Adds the state's layouts and the constants to `inputs`, and returns the symbols.
  std::vector<int64_t> bind(std::vector<View>& inputs) const;

  // Gives those layouts the state's memory. The caller holds its lock.
  void attach(ModelState& state, std::span<View> inputs) const;

  gpu::Device& device_;
  GraphSignature signature_;
  InitialState initial_state_;
  std::vector<OwnedView> constants_;
  std::optional<StagedProgram> program_;
};

}  // namespace pumice::graph
