#include "graph/planner/plan.h"

#include <iomanip>
#include <numeric>
#include <set>

#include "gpu/compiler/parallel.h"
#include "gpu/memory/transfer.h"
#include "gpu/stream/stream_capture.h"
#include "graph/planner/expand.h"
#include "graph/planner/fusion/fuser.h"
#include "graph/planner/hoisting.h"
#include "graph/planner/schedule.h"
#include "graph/planner/weight_cache.h"

namespace pumice::graph {
namespace {

using gpu::CapturedLaunch;

// The inputs and outputs that a bad index could spoil, numbered with the inputs first.
std::vector<size_t> find_at_risk(Work& work, size_t inputs) {
  std::set<int> slots;
  for (const Task& task : work.tasks) {
    const std::vector<gpu::Access> accesses = task.accesses();
    const auto is_at_risk = [&](const gpu::Access& access) {
      return slots.contains(access.range.begin.slot());
    };
    if (!task.launch->may_report_bad_data() && std::ranges::none_of(accesses, is_at_risk)) continue;
    for (const auto& [range, writes] : accesses) {
      if (writes) slots.insert(range.begin.slot());
    }
  }
  std::vector<size_t> numbers;
  for (const int number : slots) {
    const Slot& slot = work.slot(number);
    if (slot.role == Slot::Role::kInput) numbers.push_back(slot.number);
    if (slot.role == Slot::Role::kOutput) numbers.push_back(inputs + slot.number);
  }
  return numbers;
}

// Compiling drains the GPU, but a plan for new sizes seldom has new kernels.
void compile_kernels(gpu::Device& device, Work& work) {
  std::vector<CapturedLaunch*> missing;
  for (const Task& task : work.tasks) {
    if (task.launch->is_compiled()) {
      task.launch->compile();
    } else {
      missing.push_back(task.launch.get());
    }
  }
  if (missing.empty()) return;
  gpu::compile_in_parallel(device, missing.size(), [&](size_t i) { missing[i]->compile(); });
}

// The inputs have the first bases, the outputs the next, and what is uploaded the one after.
Places place_outside_arena(Work& work, size_t inputs, size_t outputs) {
  Places places;
  for (const auto& [slot, offset] : work.capture.upload_offsets()) {
    places[slot] = {kFirstGivenBase + inputs + outputs, offset};
  }
  for (int number = 0; number < work.count_slots(); ++number) {
    const Slot& slot = work.slot(number);
    if (slot.role == Slot::Role::kInput) places[number] = {kFirstGivenBase + slot.number};
    if (slot.role == Slot::Role::kOutput) places[number] = {kFirstGivenBase + inputs + slot.number};
  }
  return places;
}

std::string list_dispatches(const Schedule& schedule, std::span<const Task* const> tasks) {
  constexpr int kNameWidth = 56;
  std::ostringstream text;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const gpu::Tape::Step& step = schedule.tape().steps[i];
    text << (step.barrier_before || i == 0 ? "- " : "  ") << std::left << std::setw(kNameWidth)
         << step.name << ' ' << tasks[i]->results << '\n';
  }
  return text.str();
}

}  // namespace

// The plan without its hoisted tasks. It has the same kernels, and so gives the same bits.
struct Plan::Shortcut {
  // `places` and `bases` are those of the whole plan. The results' buffers have the next bases.
  Shortcut(gpu::Device& device, Work& work, const Hoisting& hoisting, Places places, size_t bases) {
    Places of_hoisted;
    for (const int slot : hoisting.weights) {
      of_hoisted[slot] = {kFirstGivenBase + weights.size()};
      weights.push_back(work.slot(slot).number);
    }
    std::vector<Lifetime> lifetimes;
    lifetimes.reserve(hoisting.results.size());
    for (const int slot : hoisting.results) {
      lifetimes.push_back({work.capture.slot_bytes()[slot], 0, 0});
    }
    const Arena results = lay_out_on(device, lifetimes);
    const size_t hoisted_bases = kFirstGivenBase + weights.size();
    for (size_t i = 0; i < lifetimes.size(); ++i) {
      const auto [buffer, offset] = results.places[i];
      of_hoisted[hoisting.results[i]] = {hoisted_bases + buffer, offset};
      places[hoisting.results[i]] = {bases + buffer, offset};
    }
    result_bytes = results.buffer_bytes;
    rest = Schedule(device, work, hoisting.rest, places, bases + result_bytes.size());
    Schedule hoisted(device, work, hoisting.hoisted, of_hoisted,
                     hoisted_bases + result_bytes.size());
    text = concat(list_dispatches(hoisted, hoisting.hoisted), "the ", hoisting.hoisted.size(),
                  " above run again only when a weight changes, and keep ",
                  std::reduce(result_bytes.begin(), result_bytes.end()), " bytes\n",
                  list_dispatches(rest, hoisting.rest), rest.summary());
    cache = WeightCache::share(device, std::move(hoisted), result_bytes);
  }

  std::vector<size_t> weights;  // the inputs that the hoisted tasks read
  std::vector<int64_t> result_bytes;
  std::shared_ptr<WeightCache> cache;
  Schedule rest;
  std::string text;
};

Plan::Plan(gpu::Device& device, const Graph& graph, std::span<const View> inputs,
           std::span<const int64_t> symbols, std::span<const size_t> weights)
    : device_(device), is_mutated_(graph.find_mutated()) {
  Work work;
  Expansion expansion = expand(device, graph, inputs, symbols, work);
  outputs_ = std::move(expansion.outputs);
  philox_offsets_ = expansion.philox_offsets;
  uploaded_ = work.capture.uploaded();
  fuse(device, work);
  at_risk_ = find_at_risk(work, inputs.size());
  compile_kernels(device, work);

  std::vector<const Task*> tasks;
  tasks.reserve(work.tasks.size());
  for (const Task& task : work.tasks) tasks.push_back(&task);
  const Places places = place_outside_arena(work, inputs.size(), outputs_.size());
  const size_t bases =
      kFirstGivenBase + inputs.size() + outputs_.size() + (uploaded_.empty() ? 0 : 1);
  whole_ = std::make_unique<Schedule>(device, work, tasks, places, bases);

  if (!weights.empty()) {
    std::vector<bool> is_weight(inputs.size());
    for (const size_t weight : weights) is_weight[weight] = !is_mutated_[weight];
    const Hoisting hoisting = hoist(work, inputs, is_weight, WeightCache::max_bytes(device));
    if (!hoisting.weights.empty()) {
      shortcut_ = std::make_unique<Shortcut>(device, work, hoisting, places, bases);
    }
  }
  text_ = shortcut_ ? shortcut_->text : list_dispatches(*whole_, tasks) + whole_->summary();
}

Plan::~Plan() = default;

void Plan::run(std::span<const View> inputs, std::span<const gpu::Pointer> outputs,
               ops::PhiloxState philox_state) const {
  std::vector<gpu::Access> accesses;
  accesses.reserve(inputs.size() + outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    accesses.push_back({gpu::Array(inputs[i]).range, is_mutated_[i]});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    accesses.push_back({{outputs[i], gpu::Array(outputs_[i]).range.bytes}, true});
  }
  gpu::Buffer tables;
  if (!uploaded_.empty()) {
    tables = device_.memory().allocate(std::ssize(uploaded_));
    accesses.push_back({{tables.pointer(), std::ssize(uploaded_)}, false});
    gpu::upload(device_, uploaded_.data(), accesses.back().range);
  }
  std::vector<uint64_t> bases(kFirstGivenBase);
  bases.reserve(kFirstGivenBase + accesses.size() + 1);
  bases[CapturedLaunch::kPhiloxSeedBase] = philox_state.seed;
  bases[CapturedLaunch::kPhiloxOffsetBase] = philox_state.offset;
  for (const gpu::Access& access : accesses) bases.push_back(base_address(device_, access.range));
  std::vector<gpu::Access> at_risk;
  at_risk.reserve(at_risk_.size());
  for (const size_t number : at_risk_) at_risk.push_back(accesses[number]);
  if (try_shortcut(bases, accesses, at_risk)) return;
  whole_->run(device_, std::move(bases), whole_->allocate_arena(device_), accesses, at_risk);
}

// The weights stay among the accesses, so that a fault which has tainted one still reaches the
// outputs.
bool Plan::try_shortcut(std::span<const uint64_t> bases, std::span<const gpu::Access> accesses,
                        std::span<const gpu::Access> at_risk) const {
  // A captured graph is replayed with no look at its weights.
  if (!shortcut_ || gpu::StreamCapture::of(device_.stream())) return false;
  std::vector<gpu::Range> weights;
  weights.reserve(shortcut_->weights.size());
  for (const size_t number : shortcut_->weights) weights.push_back(accesses[number].range);
  const gpu::Watch::Buffers results = shortcut_->cache->results_for(weights);
  if (!results) return false;
  std::vector<uint64_t> all(bases.begin(), bases.end());
  for (size_t i = 0; i < results->size(); ++i) {
    all.push_back(base_address(device_, {(*results)[i].pointer(), shortcut_->result_bytes[i]}));
  }
  std::vector<gpu::Buffer> arena;
  try {
    arena = shortcut_->rest.allocate_arena(device_);
  } catch (const OutOfMemory&) {
    return false;  // and the results, which have just been evicted, are freed
  }
  shortcut_->rest.run(device_, std::move(all), arena, accesses, at_risk);
  return true;
}

}  // namespace pumice::graph
