// Normalizes a pooling of any rank and memory format into the axes that its shaders loop over.
// geometry.glsl is the shader's side.
#pragma once

#include "ops/image/pooling/pooling.h"

namespace pumice::ops {

// Empty for max pooling, and set for average pooling.
using PoolKind = std::optional<Averaging>;

// Throws Unsupported for what PyTorch does not pool.
void require_poolable(DType dtype, const Windows& windows, const PoolKind& averaging);

// Every dimension is an axis, and a batch or channel axis simply has windows of one element, so
// one kernel serves any rank and layout. Axes are listed innermost first, and there are at least
// three. Spatial axes keep their order, which decides ties in max pooling. Channels come before
// them if the input is channels-last.
struct PoolGeometry {
  PoolGeometry(const View& in, const Windows& spatial, const View& out,
               const std::optional<View>& out_indices);

  int axes() const { return src.rank(); }

  // The widest vector along axis 0, of at most `limit` elements, that divides the size and is
  // aligned everywhere.
  int64_t src_vector_width(int64_t limit) const;
  int64_t dst_vector_width(int64_t limit) const;

  // Binds everything that geometry.glsl needs, except the windows.
  void bind(Launch& launch, const PoolKind& averaging) const;

  // These bind the windows, as compile-time constants or as run-time arguments respectively.
  void define_windows(Launch& launch) const;
  void set_windows(Launch& launch) const;

  View src;  // the input, or its gradient
  View dst;  // the output, or its gradient
  std::optional<View> indices;
  Windows windows;      // by axis; an adaptive window's size is the largest along its axis
  Dims is_pooled;       // 0 where each output sees just the input at its own coordinate
  Dims position_steps;  // what a step along the axis adds to an index; 0 unless it is spatial
};

}  // namespace pumice::ops
