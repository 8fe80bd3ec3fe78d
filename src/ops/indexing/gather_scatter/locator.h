// The address calculation of gather and scatter. It applies a selection to one table, and makes the
// loops that pair each element of a dense view with one of the table. locator.glsl is the shader's
// half.
#pragma once

#include <list>

#include "ops/core/loop_nest.h"
#include "ops/indexing/gather_scatter/selection.h"

namespace pumice::ops {

class Locator {
 public:
  // The selection must not be empty.
  Locator(Device& device, const View& table, const Selection& selection);

  // The table with the selection's sizes. Its stride is 0 along a dimension that indices decide.
  const View& table_view() const { return table_view_; }

  // Whether a step along this dimension of the selection moves in the table and changes no index.
  bool is_slice_dim(int dim) const;

  // Keeps only the first element along `dim`.
  void drop(int dim);

  // Makes the loops over `dense`, the table and the indices. `dense` has the selection's sizes.
  LoopNest loops(const View& dense) const;

  // Whether the innermost loop stays within one slice of the table.
  bool is_slice_innermost(const LoopNest& nest) const;

  // How many elements of the innermost loop move in one access.
  int64_t vector_width(const LoopNest& nest) const;

  // Binds what locator.glsl needs.
  Launch& bind(Launch& launch, const LoopNest& nest) const;

  // One more than the table's last offset.
  int64_t extent() const { return extent_; }

  // Writes each selected element's offset in the table, or extent() where an index picks nothing.
  void write_offsets(const View& out) const;

 private:
  struct IndexTensor {
    View values;
    int64_t size;
    int64_t stride;
  };

  void fold_index_tensors();

  Device& device_;
  View table_view_;
  std::vector<IndexTensor> index_tensors_;
  int64_t extent_;
  bool wraps_;
  std::optional<int64_t> skipped_;
  std::list<Scratch> folded_;
};

}  // namespace pumice::ops
