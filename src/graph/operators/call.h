// A node, as its operator sees it while a plan is made. A graph may come from a damaged file, so
// whatever is asked for here is checked, and an operator checks the rest with expect().
#pragma once

#include <map>

#include "graph/ir/graph.h"
#include "graph/planner/work.h"
#include "ops/core/layout.h"

namespace pumice::graph {

// What the calls of one plan share.
struct Planning {
  gpu::Device& device;
  const Graph& graph;
  std::span<const int64_t> symbols;
  Work& work;
  std::vector<std::optional<View>> views;  // by value
  std::vector<bool> is_used;
  std::vector<bool> is_mutated;  // by input
  uint64_t philox_offsets = 0;
  std::map<int, View> reshaped_from = {};  // by slot: what a reshape has copied into it

  View allocate(DType dtype, const Dims& sizes, const Dims& order);
  void add(Chain chain, const std::string& results);
  void copy(const View& from, const View& to, const std::string& results);

  // A reshape may split what an earlier one had to copy in order to join.
  std::optional<View> without_copy(const View& view) const;
};

class Call {
 public:
  using Key = std::string_view;

  Call(Planning& planning, const Node& node);

  gpu::Device& device() const { return planning_.device; }
  Work& work() const { return planning_.work; }
  const std::string& name() const { return name_; }
  void expect(bool condition, std::string_view complaint) const;

  // Arguments.

  bool has(Key key) const;  // and it is not None
  bool is_tensor(Key key) const;
  bool varies(Key key) const;  // whether a number depends on sizes
  View first() const;
  View tensor(Key key) const;
  std::vector<std::optional<View>> optional_tensors(Key key) const;
  Scalar scalar(Key key) const;
  std::vector<Scalar> scalars(Key key) const;  // a single number makes a list of one
  int64_t integer(Key key) const;
  Dims integers(Key key) const;
  double real(Key key) const { return scalar(key).real(); }
  bool flag(Key key) const { return integer(key) != 0; }
  const std::string& text(Key key) const;

  // One for each of `count` axes, each at least `least`. A single one stands for all.
  Dims per_axis(Key key, int count, int64_t least) const;

  // A dimension, which may be counted from the end.
  int dim(Key key, int rank) const { return wrapped(integer(key), rank); }
  int wrapped(int64_t dim, int rank) const;

  // Results.

  Dims sizes(size_t result = 0) const { return value(result).evaluate_sizes(planning_.symbols); }
  DType dtype(size_t result = 0) const { return value(result).dtype; }
  bool is_used(size_t result) const;
  void set_result(const View& view, size_t result = 0);

  // These allocate a result, row-major unless an order is given.
  View result(size_t result = 0) { return result_in(ops::row_major(sizes(result).size()), result); }
  View result_in(const Dims& order, size_t result = 0);
  View result_like(const View& view, size_t result = 0);  // which must have its sizes

  // The same, seen under other sizes. The second gives nothing for a result that nothing uses.
  View result_as(const Dims& sizes, size_t result = 0);
  std::optional<View> used_result_as(const Dims& sizes, size_t result);

  // Work that may be fused.

  View temporary(DType dtype, const Dims& sizes, const Dims& order);
  void add(Chain chain) { planning_.add(std::move(chain), name_); }
  void copy(const View& from, const View& to);  // broadcasts and casts
  void fill(const View& view, Scalar value, bool varies = false);

  // These copy only where they must.
  View in_order(const View& view, const Dims& order);
  View reshaped(const View& view, const Dims& sizes);

  bool is_mutated(const View& view) const;
  uint64_t next_philox_offset() { return planning_.philox_offsets++; }

 private:
  template <class Content>
  const Content& get(const Argument& argument, Key key) const;
  const Argument& argument(Key key) const;
  View view_of(const Argument& argument, Key key) const;
  std::span<const Argument> items(Key key) const;
  const Value& value(size_t result) const;

  Planning& planning_;
  const Node& node_;
  std::string name_;
};

}  // namespace pumice::graph
