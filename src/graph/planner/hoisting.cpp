#include "graph/planner/hoisting.h"

#include <map>
#include <set>
#include <utility>

#include "gpu/base/arithmetic.h"

namespace pumice::graph {
namespace {

// How much larger than its weights a result may be. Winograd's transform of float16 takes 3.6.
constexpr int64_t kMaxGrowth = 4;

// It starts from the guess that every temporary is constant, and rules slots out until the guess
// holds. A task is hoisted if all that it touches is constant.
class Hoister {
 public:
  Hoister(Work& work, std::span<const View> inputs, const std::vector<bool>& is_weight)
      : work_(work), inputs_(inputs), is_constant_(work.count_slots()) {
    for (int number = 0; number < work.count_slots(); ++number) {
      const Slot& slot = work.slot(number);
      is_constant_[number] = slot.role == Slot::Role::kTemporary ||
                             (slot.role == Slot::Role::kInput && is_weight[slot.number]);
    }
    for (const Task& task : work.tasks) {
      accesses_.push_back(task.accesses());
      // A bad index is reported at every run.
      is_hoisted_.push_back(!task.launch->is_random() && !task.launch->may_report_bad_data());
    }
  }

  Hoisting run(int64_t max_bytes) {
    while (propagate() || rule_out_expansions() || rule_out_excess(max_bytes)) {
    }
    Hoisting hoisting;
    const std::set<int> results = find_results();
    std::set<int> seen;
    for (size_t task = 0; task < accesses_.size(); ++task) {
      (is_hoisted_[task] ? hoisting.hoisted : hoisting.rest).push_back(&work_.tasks[task]);
      if (!is_hoisted_[task]) continue;
      for (const gpu::Access& access : accesses_[task]) {
        const int slot = access.range.begin.slot();
        if (!seen.insert(slot).second) continue;
        if (!work_.is_temporary(slot)) hoisting.weights.push_back(slot);
        if (results.contains(slot)) hoisting.results.push_back(slot);
      }
    }
    return hoisting;
  }

 private:
  int64_t size_of(int slot) const { return work_.capture.slot_bytes()[slot]; }

  // Quantized weights are stored as integers, or in 8 bits.
  bool may_be_packed(int weight) const {
    const DType dtype = inputs_[work_.slot(weight).number].dtype;
    return !is_float(dtype) || bytes_of(dtype) == 1;
  }

  // Returns whether that is news.
  bool rule_out(int slot) {
    const bool was_constant = is_constant_[slot];
    is_constant_[slot] = false;
    return was_constant;
  }

  // This and the next two return whether they have ruled out any slot.
  bool propagate() {
    bool has_changed = false;
    std::vector<bool> is_read_by_rest(is_constant_.size());
    for (size_t task = 0; task < accesses_.size(); ++task) {
      // Scratch that is filled again after the rest have read it holds no single result.
      const auto is_in_the_way = [&](const gpu::Access& access) {
        const int slot = access.range.begin.slot();
        return !is_constant_[slot] || (access.writes && is_read_by_rest[slot]);
      };
      if (is_hoisted_[task] && std::ranges::none_of(accesses_[task], is_in_the_way)) continue;
      is_hoisted_[task] = false;
      for (const auto& [range, writes] : accesses_[task]) {
        if (writes) has_changed |= rule_out(range.begin.slot());
        if (!writes) is_read_by_rest[range.begin.slot()] = true;
      }
    }
    return has_changed;
  }

  // All that is made from one weight counts together, since that may be expanded in pieces. What is
  // made from none, such as a mask, is never kept.
  bool rule_out_expansions() {
    const std::vector<std::set<int>> sources = find_sources();
    const std::set<int> results = find_results();
    const auto main_source = [&](int result) {
      return std::ranges::max(sources[result], {}, [&](int weight) {
        return std::pair(may_be_packed(weight), size_of(weight));
      });
    };
    std::map<int, int64_t> made_from;
    for (const int result : results) {
      if (!sources[result].empty()) made_from[main_source(result)] += size_of(result);
    }
    const auto is_too_large = [&](int result) {
      if (sources[result].empty()) return true;
      int64_t bytes = 0;
      for (const int weight : sources[result]) bytes += size_of(weight);
      const int main = main_source(result);
      return made_from[main] > bytes * (may_be_packed(main) ? 1 : kMaxGrowth);
    };
    bool has_changed = false;
    for (const int result : results) has_changed |= is_too_large(result) && rule_out(result);
    return has_changed;
  }

  // The smallest results stay, since they save the most dispatches for their bytes.
  bool rule_out_excess(int64_t max_bytes) {
    std::set<std::pair<int64_t, int>> by_size;
    for (const int result : find_results()) by_size.emplace(size_of(result), result);
    bool has_changed = false;
    for (const auto& [bytes, result] : by_size) {
      max_bytes -= round_up(bytes, gpu::Allocator::kAlignment);
      has_changed |= max_bytes < 0 && rule_out(result);
    }
    return has_changed;
  }

  std::set<int> find_results() const {
    std::set<int> results;
    for (size_t task = 0; task < accesses_.size(); ++task) {
      if (is_hoisted_[task]) continue;
      for (const gpu::Access& access : accesses_[task]) {
        const int slot = access.range.begin.slot();
        if (is_constant_[slot] && work_.is_temporary(slot)) results.insert(slot);
      }
    }
    return results;
  }

  // For each slot, the weights that the hoisted tasks make it from.
  std::vector<std::set<int>> find_sources() const {
    std::vector<std::set<int>> sources(is_constant_.size());
    for (size_t task = 0; task < accesses_.size(); ++task) {
      if (!is_hoisted_[task]) continue;
      std::set<int> all;
      for (const gpu::Access& access : accesses_[task]) {
        const int slot = access.range.begin.slot();
        if (!work_.is_temporary(slot)) all.insert(slot);
        all.insert(sources[slot].begin(), sources[slot].end());
      }
      for (const auto& [range, writes] : accesses_[task]) {
        if (writes) sources[range.begin.slot()] = all;
      }
    }
    return sources;
  }

  Work& work_;
  std::span<const View> inputs_;
  std::vector<bool> is_constant_;                   // for each slot
  std::vector<std::vector<gpu::Access>> accesses_;  // for each task
  std::vector<bool> is_hoisted_;
};

}  // namespace

Hoisting hoist(Work& work, std::span<const View> inputs, const std::vector<bool>& is_weight,
               int64_t max_bytes) {
  return Hoister(work, inputs, is_weight).run(max_bytes);
}

}  // namespace pumice::graph
