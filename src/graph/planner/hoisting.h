// Hoisting: finds the tasks that depend only on weights, whose results later runs can use again.
#pragma once

#include "graph/planner/work.h"

namespace pumice::graph {

struct Hoisting {
  std::vector<const Task*> hoisted;
  std::vector<const Task*> rest;

  // Slots, in the order in which the hoisted tasks first touch them.
  std::vector<int> weights;
  std::vector<int> results;  // those that the rest read
};

// Every task is a launch. `is_weight` has an entry for each input, and is false for those that the
// graph changes. The results take no more than `max_bytes`.
Hoisting hoist(Work& work, std::span<const View> inputs, const std::vector<bool>& is_weight,
               int64_t max_bytes);

}  // namespace pumice::graph
