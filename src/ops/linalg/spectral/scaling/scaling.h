// Scales each matrix by a power of two, so that its largest element is from 1 to 2. Its squares can
// then neither overflow nor, where they matter, underflow.
#pragma once

#include "ops/linalg/spectral/input.h"

namespace pumice::ops::spectral {

class Scaling {
 public:
  // A Golub-Kahan form's lowest eigenvalues are the singular values, negated.
  enum class Values : uint8_t { kPlain, kNegatedSingular };

  // Finds each matrix's magnitude.
  Scaling(Device& device, const Input& a);

  // [batch]; see precision.glsl.
  const View& magnitudes() const { return magnitudes_.view(); }

  // Writes the scaled matrices, whole and fastest if column-major, and their `info`. One that is
  // not finite is replaced by `filler`.
  void normalize(const View& out, const View& info, float filler) const;

  // Undoes the scaling on contiguous eigenvalues or singular values.
  void restore(const View& values, const View& out, Values kind = Values::kPlain) const;

 private:
  Device& device_;
  Input a_;
  Scratch magnitudes_;
};

}  // namespace pumice::ops::spectral
