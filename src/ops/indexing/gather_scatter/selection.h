// Describes which elements some index tensors pick from a table, the tensor that is indexed. Every
// indexing operator is a selection that is then gathered from or scattered to.
#pragma once

#include <optional>
#include <vector>

#include "ops/core/view.h"

namespace pumice::ops {

// Integers that give a coordinate along `dim` of the table.
struct Index {
  View values;
  int dim;
};

// A selection knows the table's sizes but not its strides, so it also serves for a copy of the
// table. An index that is out of range touches nothing, and is an error at the next
// synchronisation.
struct Selection {
  static constexpr int64_t kIndexed = -1;

  // NumPy's advanced indexing. The indices have one shape, which takes the place of their
  // dimensions if those are neighbours, and otherwise comes first.
  static Selection of_slices(const Dims& table_sizes, std::vector<Index> indices);

  // As torch.gather: the index has the table's rank, and gives one coordinate of each element.
  static Selection of_elements(const Index& index);

  Dims sizes;
  Dims table_dims;                 // for each of `sizes`, the table's dimension, or kIndexed
  std::vector<Index> indices;      // of shape `sizes`
  bool wraps = false;              // whether a negative index counts from the end
  std::optional<int64_t> skipped;  // an index that picks nothing, and is no error
};

}  // namespace pumice::ops
