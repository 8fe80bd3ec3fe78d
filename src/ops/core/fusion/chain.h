// A chain is the unit of fusion: a small expression graph of loads, casts, rows of the elementwise
// table, sums along rows, and stores or scatters, which one kernel computes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {

// Steps are named by their numbers, and come after their operands. All views have the same sizes.
class Chain {
 public:
  // Those of the steps and of the stores together.
  static constexpr int kMaxViews = LoopNest::kMaxViews - 1;

  struct Step {
    enum class Kind : uint8_t { kLoad, kNumber, kCast, kOperator, kPosition, kRowSum };

    Kind kind;
    DType dtype;
    std::vector<int> operands = {};
    View view = {};                     // see has_view(); only a load's is of real memory
    Scalar number = 0;                  // of a number; a row sum's is the length of a row
    bool varies = false;                // whether the next plan may have another number here
    const ElementwiseOp* op = nullptr;  // of an operator, which is computed in `compute`
    DType compute = dtype;
    bool always_rounds = false;

    // Whether it needs more than a few instructions.
    bool is_expensive() const;
    bool has_view() const { return kind == Kind::kLoad || kind >= Kind::kPosition; }
  };

  // A coordinate that a scatter takes from a step. One out of range is reported, and not stored to.
  struct Index {
    int step;
    int64_t size;
    int64_t stride;
    bool wraps;            // whether a negative one counts from the end
    const char* reporter;  // the operator that the error names
  };

  struct Store {
    int step;
    View view;  // a scatter's has a stride of 0 where its indices decide
    std::vector<Index> indices = {};
    std::optional<int> condition = {};  // a step without which nothing is stored

    // Whether the view then holds the step's value.
    bool is_plain() const { return indices.empty() && !condition; }

    // All that it may write.
    gpu::Array array() const;
  };

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Store>& stores() const { return stores_; }
  std::vector<View> loads() const;
  int count_views() const;
  bool scatters() const;
  bool uses_float64() const;
  bool uses_complex() const;

  // The first row sum, or null. A chain that has one needs a kernel of its own.
  const Step* find_row_sum() const;

  // Whether one kernel can compute it: its views are few enough, and any rows are alike and
  // need no float64.
  bool fits_a_kernel() const;

  // The view whose memory order a kernel's threads should follow.
  View leader() const;

  // A view that the chain has loaded or stored already costs no access.
  int load(const View& view);
  int number(Scalar value, DType dtype, bool varies = false);
  int cast(int step, DType dtype);
  int apply(const ElementwiseOp& op, DType compute, DType result, std::vector<int> operands);
  void store(int step, const View& view) { store({step, view}); }
  void store(Store store);

  // An element's place in the row-major order of `sizes`, as an int64.
  int position(const Dims& sizes) {
    return position_in(View::contiguous({}, DType::kInt64, sizes));
  }

  // The same in the memory order of `layout`, which is dense.
  int position_in(const View& layout);

  // The float32 sum of a step over its row, at each element of that row. Rows are the runs of
  // `length` elements in the memory order of `layout`, which is dense. A store whose view repeats
  // along the rows is made once for each.
  int row_sum(int step, const View& layout, int64_t length);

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
  int add_once(Step step);

  std::vector<Step> steps_;
  std::vector<Store> stores_;
};

// Whether accesses to `view` would be uncoalesced, and many enough to be slow, if threads followed
// the memory order of `leader`.
bool is_uncoalesced(const View& leader, const View& view);

}  // namespace pumice::ops
