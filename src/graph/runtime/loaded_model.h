// An exported model on a device: its weights uploaded, folded and repacked.
#pragma once

#include "graph/runtime/owned_view.h"
#include "graph/runtime/program.h"
#include "graph/serialization/archive.h"

namespace pumice::graph {

class LoadedModel {
 public:
  LoadedModel(gpu::Device& device, const Archive& archive);

  // Queues a run. The outputs are row-major.
  std::vector<OwnedView> run(std::vector<View> inputs);

  std::string describe_plan(std::vector<View> inputs) { return plan(inputs)->text(); }

 private:
  // Adds the constants to `inputs`.
  std::shared_ptr<const Plan> plan(std::vector<View>& inputs);

  gpu::Device& device_;
  GraphSignature signature_;
  std::vector<OwnedView> constants_;
  std::optional<Program> program_;
};

}  // namespace pumice::graph
