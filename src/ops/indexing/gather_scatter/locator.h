// A selection applied to one table: the loops that pair each element of a dense view with its place
// in the table. places.glsl is the other half.
#pragma once

#include <list>

#include "ops/core/loop_nest.h"
#include "ops/indexing/gather_scatter/selection.h"

namespace pumice::ops {

class Places {
 public:
  // The selection is not empty.
  Places(Device& device, const View& table, const Selection& selection);

  // The table's strides along the selection's dimensions, with 0 where indices decide.
  const View& walk() const { return walk_; }

  // Whether a step along this dimension of the selection moves in the table and changes no index.
  bool is_slice_dim(int dim) const;

  // Keeps the first place along `dim`.
  void drop(int dim);

  // Over `dense`, the table and the indices. `dense` has the selection's sizes.
  LoopNest loops(const View& dense) const;

  // Whether the innermost loop stays within one slice of the table.
  bool has_rows(const LoopNest& nest) const;

  // How many elements of the innermost loop move in one access.
  int64_t vector_width(const LoopNest& nest) const;

  // Binds what places.glsl needs.
  Launch& bind(Launch& launch, const LoopNest& nest) const;

  // One more than the table's last offset.
  int64_t extent() const { return extent_; }

  // Writes each place's offset in the table, or extent() where an index picks nothing.
  void write_offsets(const View& out) const;

 private:
  struct Lookup {
    View values;
    int64_t size;
    int64_t stride;
  };

  void fold_lookups();

  Device& device_;
  View walk_;
  std::vector<Lookup> lookups_;
  int64_t extent_;
  bool wraps_;
  std::optional<int64_t> skipped_;
  std::list<Scratch> folded_;
};

}  // namespace pumice::ops
