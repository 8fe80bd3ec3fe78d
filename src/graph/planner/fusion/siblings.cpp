// Runs linear layers that share their input, such as query, key and value, as one dispatch. That
// depends on sizes and strides, so it is a pass of the planner and not a rewrite.
#include <ranges>

#include "graph/planner/fusion/passes.h"

namespace pumice::graph {
namespace {

class SiblingFusion : Pass {
 public:
  SiblingFusion(gpu::Device& device, Work& work) : Pass(work), device_(device) {}

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      const std::optional<ops::Siblings>& own = work_.tasks[newest_].as_siblings;
      if (!own) continue;
      const std::set<int>& users = graph_.users(own->input.data.slot());
      if (!users.contains(newest_)) continue;  // it is the second pass of a split-K
      const auto earlier =
          std::ranges::subrange(users.begin(), users.lower_bound(newest_)) | std::views::reverse;
      const auto found =
          std::ranges::find_if(earlier, [&](int task) { return may_join(task, *own); });
      if (found != earlier.end()) join(*found, own->linears[0]);
    }
    graph_.reorder();
  }

 private:
  bool may_join(int task, const ops::Siblings& own) const {
    const std::optional<ops::Siblings>& others = work_.tasks[task].as_siblings;
    return others && others->input.is_same_as(own.input) &&
           others->linears[0].format() == own.linears[0].format() &&
           others->linears.size() < ops::Siblings::kMaxLinears &&
           !conflict(work_.tasks[task], work_.tasks[newest_]) &&
           !graph_.would_make_cycle(task, newest_, newest_);
  }

  void join(int task, const ops::Linear& linear) {
    Task& joined = work_.tasks[task];
    joined.as_siblings->linears.push_back(linear);
    ops::run_siblings(device_, *joined.as_siblings);
    joined.launch = std::move(work_.capture.take_launches().front());
    graph_.merge(task, newest_);
  }

  gpu::Device& device_;
};

}  // namespace

void fuse_siblings(gpu::Device& device, Work& work) { SiblingFusion(device, work).run(); }

}  // namespace pumice::graph
