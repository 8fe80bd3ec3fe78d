// A node, as its operator's plan function sees it: its tensors as views, and ways to allocate its
// results.
#pragma once

#include <functional>
#include <map>

#include "graph/ir/arguments.h"
#include "graph/planner/work.h"
#include "ops/core/layout.h"

namespace pumice::graph {

// What the calls of one plan share.
struct Planning {
  gpu::Device& device;
  const Graph& graph;
  std::span<const int64_t> symbols;
  Work& work;
  std::vector<std::optional<View>> views;  // one for each of Graph::values
  std::vector<bool> is_used;
  std::vector<bool> is_mutated;  // one for each input
  uint64_t philox_offsets = 0;
  std::map<int, View> reshaped_from = {};  // by slot: what a reshape has copied into it

  struct Derived {
    std::string recipe;
    View source;
    View result;
  };
  std::vector<Derived> derived = {};  // see Call::derived

  // The inputs that have been scattered into, and whether that has gone without a fault so far.
  std::vector<gpu::Range> scattered = {};
  std::optional<View> is_faultless = {};

  View allocate(DType dtype, const Dims& sizes, const Dims& order);
  void add(Chain chain, const std::string& results);
  void copy(const View& from, const View& to, const std::string& results);

  // If `view` lies in a copy that an earlier reshape made, the same elements as a view of the
  // original, where strides allow that.
  std::optional<View> without_copy(const View& view) const;
};

class Call : public Arguments {
 public:
  Call(Planning& planning, const Node& node);

  gpu::Device& device() const { return planning_.device; }
  Work& work() const { return planning_.work; }
  const std::string& name() const { return name_; }

  // Tensor arguments.

  View first() const;
  View tensor(Key key) const { return view_of(value_of(key), key); }
  std::vector<std::optional<View>> optional_tensors(Key key) const;

  // Results.

  Dims sizes(size_t result = 0) const { return value(result).evaluate_sizes(symbols_); }
  DType dtype(size_t result = 0) const { return value(result).dtype; }
  bool is_used(size_t result) const;
  void set_result(const View& view, size_t result = 0);

  // These allocate a result, row-major unless an order is given.
  View result(size_t result = 0) { return result_in(ops::row_major(sizes(result).size()), result); }
  View result_in(const Dims& order, size_t result = 0);
  View result_like(const View& view, size_t result = 0);  // which must have its sizes

  // These allocate a result, and return it reshaped to `sizes`. The second skips an unused result.
  View result_as(const Dims& sizes, size_t result = 0);
  std::optional<View> used_result_as(const Dims& sizes, size_t result);

  // The result of an operator that changes a part of `self`: that itself, or else a copy of it.
  View result_to_change();

  // Work that may be fused.

  View temporary(DType dtype, const Dims& sizes, const Dims& order);
  void add(Chain chain) { planning_.add(std::move(chain), name_); }
  void copy(const View& from, const View& to);                     // broadcasts and casts
  void fill(const View& view, Scalar value, bool varies = false);  // see Arguments::varies

  // These copy only where they must.
  View in_order(const View& view, const Dims& order);
  View reshaped(const View& view, const Dims& sizes);

  // What `make` returned for the same recipe and source earlier in the plan, or else returns now.
  View derived(const std::string& recipe, const View& source, const std::function<View()>& make);

  // The task of the last launch, if there has been one since the last chain.
  Task* last_launch();

  bool is_mutated(const View& view) const;
  uint64_t next_philox_offset();

  // A run in which a scatter into an input has a bad index goes on to change no other input.
  void note_scatter_into(const View& input);
  void copy_into_input(const View& from, const View& input);

 private:
  View view_of(int value, Key key) const;
  const Value& value(size_t result) const;

  Planning& planning_;
  std::string name_;
};

}  // namespace pumice::graph
