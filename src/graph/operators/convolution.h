// The layouts that the engine chooses for convolution.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// The order in which a weight is read fastest from channels-last images. Empty if the images have
// too few channels, or too odd a number, for that layout to pay.
std::optional<Dims> packed_order(const Dims& weight, DType dtype, int64_t groups,
                                 bool is_transposed);

}  // namespace pumice::graph
