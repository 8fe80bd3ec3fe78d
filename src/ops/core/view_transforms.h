// Rearranges the dimensions of a view, without moving any element.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Joins the neighbours among dimensions first to last whose strides allow it.
inline View folded(View view, int first, int last) {
  for (int dim = last; dim > first; --dim) {
    if (view.sizes[dim] > 1) {
      const bool is_nested = view.strides[dim - 1] == view.strides[dim] * view.sizes[dim];
      if (view.sizes[dim - 1] > 1 && !is_nested) continue;
      view.strides[dim - 1] = view.strides[dim];
    }
    view.sizes[dim - 1] *= view.sizes[dim];
    view = view.selected(dim, 0);
  }
  return view;
}

// The same for all dimensions from `first` on.
inline View folded(const View& view, int first) { return folded(view, first, view.rank() - 1); }

inline View moved(View view, int from, int to) {
  const int64_t size = view.sizes[from];
  const int64_t stride = view.strides[from];
  view = view.selected(from, 0);
  view.sizes.insert(to, size);
  view.strides.insert(to, stride);
  return view;
}

// Splits a dimension of channels into groups, which become a new first dimension.
inline View grouped(const View& whole, int dim, int64_t groups) {
  const int64_t channels = whole.sizes[dim] / groups;
  View view = whole.narrowed(dim, 0, channels).unsqueezed(0);
  view.sizes[0] = groups;
  view.strides[0] = channels * whole.strides[dim];
  return view;
}

// Every step-th index of a dimension, from `start` on.
inline View stepped(const View& whole, int dim, int64_t start, int64_t step) {
  View view = whole.narrowed(dim, start, (whole.sizes[dim] - start + step - 1) / step);
  view.strides[dim] *= step;
  return view;
}

}  // namespace pumice::ops
