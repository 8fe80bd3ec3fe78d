// A chain is the unit of elementwise fusion: a small expression graph of loads, casts, rows of the
// elementwise table and stores, which one kernel computes.
#pragma once

#include <functional>
#include <vector>

#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {

// Steps are named by their numbers, and come after their operands. All views have the same sizes.
class Chain {
 public:
  // Loads and stores together.
  static constexpr int kMaxViews = LoopNest::kMaxViews - 1;

  struct Step {
    enum class Kind : uint8_t { kLoad, kNumber, kCast, kOperator };

    Kind kind;
    DType dtype;
    std::vector<int> operands = {};
    View view = {};                     // of a load
    Scalar number = 0;                  // of a number
    bool varies = false;                // whether the next plan may have another number here
    const ElementwiseOp* op = nullptr;  // of an operator, which is computed in `compute`
    DType compute = dtype;
    bool always_rounds = false;

    // Whether it needs more than a few instructions.
    bool is_expensive() const;
  };

  struct Store {
    int step;
    View view;
  };

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Store>& stores() const { return stores_; }
  std::vector<View> loads() const;
  int count_views() const { return std::ssize(loads()) + std::ssize(stores_); }

  // A view that the chain has loaded or stored already costs no access.
  int load(const View& view);
  int number(Scalar value, DType dtype, bool varies = false);
  int cast(int step, DType dtype);
  int apply(const ElementwiseOp& op, DType compute, DType result, std::vector<int> operands);
  void store(int step, const View& view);

  // Adds the steps and stores of a chain that would have run after this one.
  void append(const Chain& later);

  // Makes each step give what memory would hold, so that two copies of it agree wherever they run.
  void round_every_step();

  // Also drops the steps that only those stores needed.
  void drop_stores(const std::function<bool(const View&)>& is_dropped);

  // See ops::reindexed.
  std::optional<Chain> reindexed(const View& from, const View& to) const;

 private:
  int add(Step step);

  std::vector<Step> steps_;
  std::vector<Store> stores_;
};

// Whether accesses to `view` would be uncoalesced, and many enough to be slow, if threads followed
// the memory order of `leader`.
bool is_uncoalesced(const View& leader, const View& view);

}  // namespace pumice::ops
