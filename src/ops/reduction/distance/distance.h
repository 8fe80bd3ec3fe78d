// Pairwise p-norm distances, for cdist and pdist. Points are the rows of a batch of matrices:
// (batches, points, coordinates).
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

enum class Pairs : uint8_t {
  kAll,       // cdist: distances are (batches, first points, second points)
  kTriangle,  // pdist: both are one matrix, and distances are the packed upper triangle
};

struct Distances {
  Pairs pairs;
  double power;
  View first;
  View second;
};

void distances(Device& device, const Distances& points, const View& out);

// Computes the gradient of `points.first`; for a triangle, in both its roles. `result` and
// `gradient` are contiguous, as is `out` here and above.
void distances_backward(Device& device, const Distances& points, const View& result,
                        const View& gradient, const View& out);

}  // namespace pumice::ops
