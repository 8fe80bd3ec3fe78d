#include "graph/runtime/program.h"

#include <iostream>

#include "gpu/base/settings.h"
#include "graph/planner/expand.h"
#include "graph/rewrites/rewrite.h"
#include "ops/gemm/policy.h"

namespace pumice::graph {

Program::Program(Graph graph, std::vector<size_t> weights)
    : graph_(rewrite(std::move(graph))),
      is_mutated_(graph_.find_mutated()),
      weights_(std::move(weights)) {
  const auto is_an_input = [&](size_t weight) { return weight < graph_.inputs.size(); };
  if (!std::ranges::all_of(weights_, is_an_input)) fail("a weight is not among a graph's inputs");
}

std::vector<size_t> Program::find_aliases(std::span<const View> inputs) const {
  std::vector<gpu::Range> changed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_mutated_.at(i) && inputs[i].count() > 0) changed.push_back(gpu::Array(inputs[i]).range);
  }
  // A decoder has hundreds of each, at every token. Each end becomes the furthest so far.
  std::ranges::sort(changed, {}, &gpu::Range::begin);
  std::vector<gpu::Pointer> ends;
  ends.reserve(changed.size());
  for (const gpu::Range range : changed) {
    ends.push_back(
        std::max(range.begin + range.bytes, ends.empty() ? gpu::Pointer() : ends.back()));
  }
  std::vector<size_t> aliases;
  for (size_t i = 0; i < inputs.size() && !changed.empty(); ++i) {
    const gpu::Range own = gpu::Array(inputs[i]).range;
    const auto before =
        std::ranges::lower_bound(changed, own.begin + own.bytes, {}, &gpu::Range::begin) -
        changed.begin();
    if (!is_mutated_[i] && own.bytes > 0 && before > 0 && ends[before - 1] > own.begin)
      aliases.push_back(i);
  }
  return aliases;
}

std::shared_ptr<const Plan> Program::plan(gpu::Device& device, std::span<const View> inputs,
                                          std::span<const int64_t> symbols) {
  if (inputs.size() != graph_.inputs.size() || symbols.size() != graph_.symbols.size()) {
    fail("a graph was given the wrong number of inputs or of sizes");
  }
  Key key(symbols.begin(), symbols.end());
  key.push_back(reinterpret_cast<intptr_t>(&device));
  key.push_back(static_cast<int64_t>(ops::GemmPolicy::current().allows_bf16x3));
  key.push_back(static_cast<int64_t>(ops::GemmPolicy::current().allows_float16_sums));
  // A model has hundreds of inputs, each with too few numbers to be worth a call of insert().
  size_t at = key.size();
  size_t length = at;
  for (const View& input : inputs) length += 3 + 2 * input.rank();
  key.resize(length);
  for (const View& input : inputs) {
    key[at++] = static_cast<int64_t>(input.dtype);
    key[at++] = input.rank();
    key[at++] = static_cast<int64_t>(input.data.offset() % kMaxVectorBytes);
    for (int dim = 0; dim < input.rank(); ++dim) {
      key[at++] = input.sizes[dim];
      key[at++] = input.strides[dim];
    }
  }

  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(plans_, key, &Entry::key); found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
  } else {
    plans_.push_front(make_entry(std::move(key), device, inputs, symbols));
    if (plans_.size() > kMaxPlans) plans_.pop_back();
  }
  if (plans_.front().refusal) std::rethrow_exception(plans_.front().refusal);
  return plans_.front().plan;
}

Program::Entry Program::make_entry(Key key, gpu::Device& device, std::span<const View> inputs,
                                   std::span<const int64_t> symbols) const {
  Entry entry{.key = std::move(key)};
  try {
    entry.plan = std::make_shared<const Plan>(device, graph_, inputs, symbols, weights_);
    if (gpu::settings().print_plans) std::cerr << entry.plan->text();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    entry.refusal = std::current_exception();
  }
  return entry;
}

}  // namespace pumice::graph
