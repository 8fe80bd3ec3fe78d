// Operator fusion: turns many small tasks into few, so that fewer bytes go through memory.
#pragma once

#include "graph/planner/work.h"

namespace pumice::graph {

// Drops work that no output needs, joins chains, and puts chains into the launches that make their
// inputs or take their results. Afterwards every task is a launch.
void fuse(gpu::Device& device, Work& work);

}  // namespace pumice::graph
