// Presents the operands of a call, which may have any batch dimensions, with exactly one.
#pragma once

#include <vector>

#include "ops/core/view.h"

namespace pumice::ops::linalg {

// An operand goes through scratch if its strides allow no single batch dimension, or if an input
// and an output share memory. Ask for every operand, run the kernels, and then call finish().
class Batches {
 public:
  // The batch is that of `leader`: all but its last two dimensions.
  Batches(Device& device, const View& leader);

  // `rank` is 2 for matrices, 1 for vectors and 0 for numbers. An input's batch is broadcast.
  View input(const View& view, int rank = 2);
  View output(const View& view, int rank = 2);

  // Matrices that are both read and written.
  View in_place(const View& view);

  void finish();

 private:
  struct Staged {
    Scratch scratch;
    View original;
    Launch::Use use;
  };

  View flatten(const View& view, Launch::Use use);

  Device& device_;
  Dims sizes_;
  std::vector<gpu::Range> inputs_;
  std::vector<gpu::Range> outputs_;
  std::vector<Staged> staged_;
};

}  // namespace pumice::ops::linalg
