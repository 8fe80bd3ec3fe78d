// The indexing layer: the fewest loops that visit every element of some views, and how wide their
// accesses may be. loop_nest.glsl is its other half.
#pragma once

#include <array>
#include <span>

#include "ops/core/view.h"

namespace pumice::ops {

class LoopNest {
 public:
  static constexpr int kMaxViews = 12;

  enum class Order : uint8_t {
    kMemory,   // loops follow the first view's strides
    kLogical,  // loops follow the dimensions, so an index is a row-major position
  };

  // The views have the same sizes. Dimensions of size 1 are dropped, and neighbours are merged
  // where every view allows. At least one loop remains.
  explicit LoopNest(std::span<const View> views, Order order = Order::kMemory);

  // Loops are listed innermost first.
  int rank() const { return sizes_.size(); }
  const Dims& sizes() const { return sizes_; }
  const Dims& strides(int view) const { return views_[view].strides; }
  int64_t count() const { return sizes_.product(); }

  // Whether the innermost loop stays on one element of the view.
  bool repeats(int view) const { return strides(view)[0] == 0; }

  // How many elements of the innermost loop every view that does not repeat can move at once: 16
  // bytes of the widest dtype, or 1. Only a nest of one loop may end in a partial vector.
  int64_t vector_width() const;

 private:
  bool continues_last_loop(std::span<const View> views, int dim) const;

  Dims sizes_;
  int view_count_;
  std::array<View, kMaxViews> views_;
};

}  // namespace pumice::ops
