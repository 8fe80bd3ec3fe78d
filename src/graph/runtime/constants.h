// A model's weights on the device, and what constant folding makes of them.
#pragma once

#include "graph/runtime/constant_folding.h"
#include "graph/runtime/owned_view.h"
#include "graph/serialization/archive.h"

namespace pumice::graph {

// Runs the folding's steps. Returns the constants among the inputs of its `each_run`.
std::vector<OwnedView> load_constants(gpu::Device& device, const Archive& archive,
                                      const Folding& folding);

}  // namespace pumice::graph
