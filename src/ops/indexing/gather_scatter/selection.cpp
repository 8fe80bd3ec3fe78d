#include "ops/indexing/gather_scatter/selection.h"

namespace pumice::ops {

Selection Selection::of_slices(const Dims& table_sizes, std::vector<Index> indices) {
  Selection selection;
  auto next = indices.begin();
  for (int dim = 0; dim < table_sizes.size(); ++dim) {
    if (next != indices.end() && next->dim == dim) {
      ++next;
      continue;
    }
    selection.sizes.push_back(table_sizes[dim]);
    selection.table_dims.push_back(dim);
  }
  if (indices.empty()) return selection;

  const bool are_neighbours = indices.back().dim - indices.front().dim + 1 == std::ssize(indices);
  const int first = are_neighbours ? indices.front().dim : 0;
  const Dims shape = indices.front().values.sizes;
  for (int dim = 0; dim < shape.size(); ++dim) {
    selection.sizes.insert(first + dim, shape[dim]);
    selection.table_dims.insert(first + dim, kIndexed);
  }
  for (Index& index : indices) {
    Dims strides = Dims::filled(selection.sizes.size(), 0);
    std::ranges::copy(index.values.strides, strides.begin() + first);
    index.values.sizes = selection.sizes;
    index.values.strides = strides;
  }
  selection.indices = std::move(indices);
  return selection;
}

Selection Selection::of_elements(const Index& index) {
  Selection selection{.sizes = index.values.sizes, .indices = {index}};
  for (int dim = 0; dim < index.values.rank(); ++dim) {
    selection.table_dims.push_back(dim == index.dim ? kIndexed : dim);
  }
  return selection;
}

}  // namespace pumice::ops
