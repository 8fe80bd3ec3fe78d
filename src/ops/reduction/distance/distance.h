// Distances between points, by the norm of a given power. Points are the rows of a batch of
// matrices: (batches, points, coordinates).
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

enum class Pairs : uint8_t {
  kAll,       // distances are (batches, first points, second points)
  kTriangle,  // both are one matrix, and distances are a vector of what is above the diagonal
};

struct Distances {
  Pairs pairs;
  double power;
  View first;
  View second;
};

void distances(Device& device, const Distances& of, const View& out);

// The gradient of `of.first`; for a triangle, in both its roles. `result` and `gradient` are
// contiguous, as is `out` here and above.
void distances_backward(Device& device, const Distances& of, const View& result,
                        const View& gradient, const View& out);

}  // namespace pumice::ops
