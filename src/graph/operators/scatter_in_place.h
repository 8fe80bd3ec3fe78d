// A scatter into an input of the graph, such as the write to a key-value cache.
#pragma once

#include "graph/planner/call.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::graph {

// As ops::scatter. One that replaces elements of up to 4 bytes is a chain, which joins the work
// that makes its source, and which stores nothing if any index is out of range.
void scatter_in_place(Call& call, const View& table, const ops::Selection& selection,
                      const View& source, const ops::ScatterOptions& options);

}  // namespace pumice::graph
