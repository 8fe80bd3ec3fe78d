// Reads one of FlexAttention's functions from its traced graph, whose values are single numbers.
#pragma once

#include <span>
#include <string_view>

#include "ops/attention/flex/flex.h"

namespace pumice::graph {

// The graph's inputs are the function's parameters, and then `tensors`. A node may take one element
// of such a tensor with `index`; any other must be elementwise, or this throws Unsupported. The
// outputs are the result and then, for each of `sums`, a term and its indices. No batch, head or
// position reaches `positions`.
ops::FlexFunction read_flex_function(gpu::Device& device, std::string_view traced_graph,
                                     std::span<const ops::View> tensors,
                                     std::span<const int64_t> symbols, int64_t positions,
                                     std::span<const ops::View> sums = {});

}  // namespace pumice::graph
