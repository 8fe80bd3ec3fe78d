// A graph whose sizes may depend on data. Each of its stages is a Program, with its own few plans.
#pragma once

#include <deque>

#include "graph/rewrites/stages.h"
#include "graph/runtime/owned_view.h"
#include "graph/runtime/program.h"

namespace pumice::graph {

class StagedProgram {
 public:
  // `variables` is as for cut_into_stages.
  StagedProgram(gpu::Device& device, Graph graph, size_t variables);

  bool is_random() const { return is_random_; }
  size_t count_stages() const { return stages_.size(); }

  // Waits for each stage but the last, which it queues. A call that throws has changed neither an
  // input nor `philox`. The symbols that depend on data may have any value.
  std::vector<OwnedView> run(std::span<const View> inputs, std::vector<int64_t> symbols,
                             ops::PhiloxState& philox);

  // The plans of such a run. It runs each stage but the last.
  std::string describe(std::span<const View> inputs, std::vector<int64_t> symbols,
                       ops::PhiloxState philox);

 private:
  class Run;

  gpu::Device& device_;
  const bool is_random_;
  std::vector<Stage> stages_;     // less their graphs
  std::deque<Program> programs_;  // one for each
};

}  // namespace pumice::graph
