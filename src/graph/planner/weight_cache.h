// Keeps the results of a plan's hoisted tasks, for each set of weights that it meets, until one of
// those weights changes.
#pragma once

#include <list>
#include <mutex>

#include "gpu/memory/watch.h"
#include "graph/planner/schedule.h"

namespace pumice::graph {

class WeightCache {
 public:
  // What all the caches of a device may hold together.
  static int64_t max_bytes(gpu::Device& device);

  // The bases of `schedule` are the Philox state, the weights, and then buffers of `result_bytes`.
  // Equal arguments get the same cache, so the plans for a model's other sizes share its results.
  static std::shared_ptr<WeightCache> share(gpu::Device& device, Schedule schedule,
                                            std::vector<int64_t> result_bytes);

  WeightCache(gpu::Device& device, Schedule schedule, std::vector<int64_t> result_bytes);

  // The results for these weights, whose work it queues if need be. Null if the caller must do that
  // work itself: the weights are new, or have changed since it last asked, or memory is short.
  gpu::Watch::Buffers results_for(std::span<const gpu::Range> weights);

 private:
  struct Entry {
    std::vector<gpu::Range> weights;
    std::unique_ptr<gpu::Watch> watch;
    gpu::Watch::Time last_call = {};

    // Results that find no room, or are evicted before they are used, are tried ever less often.
    int calls_between_tries = 1;
    int calls_since_try = 0;
  };

  Entry* find(std::span<const gpu::Range> weights);
  bool make_room(gpu::Watch::Time last_call);
  gpu::Watch::Buffers compute(std::span<const gpu::Range> weights);

  gpu::Device& device_;
  const Schedule schedule_;
  const std::vector<int64_t> result_bytes_;
  const int64_t total_bytes_;

  std::mutex mutex_;
  std::list<Entry> entries_;  // the last used first
};

}  // namespace pumice::graph
