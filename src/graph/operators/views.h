// The parts of a tensor that slice, select and diagonal name, and that their scatters replace.
#pragma once

#include "graph/planner/call.h"

namespace pumice::graph {

View slice_of(const Arguments& call, const View& whole);
View selection_of(const Call& call, const View& whole);
View diagonal_of(const Call& call, const View& whole);

}  // namespace pumice::graph
