// One description of windows for the direct kernels, transposed or not. Along each axis the outputs
// are divided into cells, all of which meet the taps alike. A cell of an ordinary convolution is
// one output. A cell of a transposed one has an output for each phase of the stride, and each tap
// adds to just one of them, so no zeros are multiplied.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

// Images with fewer spatial dimensions get leading ones of size 1.
enum Axis : uint8_t { kDepth, kRows, kColumns };

// An image or a weight, with three spatial dimensions.
View as_volume(View view);

struct Cells {
  explicit Cells(const Convolution& convolution);

  // How many inputs so many adjacent cells reach over.
  int64_t span(Axis axis, int64_t cells) const;

  // How many cells cover the outputs of a volume, along each axis.
  Dims count_in(const View& out) const;

  // Binds what cells.glsl needs.
  void bind(Launch& launch) const;

  bool is_transposed;
  Dims window;
  Dims dilation;
  Dims outputs;  // of a cell
  Dims step;     // from a cell's inputs to the next one's
  Dims skew;     // the phase to which the last tap adds
  Dims origin;   // the first input of the first cell, which is negative in the padding
};

}  // namespace pumice::ops
