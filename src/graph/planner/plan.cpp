#include "graph/planner/plan.h"

#include <iomanip>
#include <numeric>
#include <set>

#include "gpu/compiler/parallel.h"
#include "graph/planner/arena.h"
#include "graph/planner/expand.h"
#include "graph/planner/fusion/fuser.h"

namespace pumice::graph {
namespace {

using gpu::CapturedLaunch;

constexpr int64_t kAlignment = gpu::Allocator::kAlignment;

// A replay's base addresses are the Philox state, the arena's buffers, the inputs and the outputs.
constexpr size_t kFirstArenaBase = CapturedLaunch::kPhiloxOffsetBase + 1;

// Dispatches between two barriers make a stage, and may overlap. Returns each task's stage.
std::vector<int> number_stages(const Work& work) {
  gpu::HazardTracker hazards;
  std::vector<int> stages;
  stages.reserve(work.tasks.size());
  int stage = 0;
  for (const Task& task : work.tasks) {
    stages.push_back(stage += static_cast<int>(hazards.record(task.accesses())));
  }
  return stages;
}

// The live range of each temporary in use, by slot. Task i runs at `times[i]`.
std::map<int, Lifetime> find_lifetimes(Work& work, std::span<const int> times) {
  std::map<int, Lifetime> lifetimes;
  for (size_t task = 0; task < work.tasks.size(); ++task) {
    for (const gpu::Access& access : work.tasks[task].accesses()) {
      const int slot = access.range.begin.slot();
      if (work.slot(slot).role != Slot::Role::kTemporary) continue;
      const Lifetime fresh{work.capture.slot_bytes()[slot], times[task], 0};
      lifetimes.try_emplace(slot, fresh).first->second.last = times[task];
    }
  }
  return lifetimes;
}

std::vector<Lifetime> values_of(const std::map<int, Lifetime>& lifetimes) {
  std::vector<Lifetime> values;
  values.reserve(lifetimes.size());
  for (const auto& [slot, lifetime] : lifetimes) values.push_back(lifetime);
  return values;
}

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

struct Placement {
  std::vector<CapturedLaunch::Place> places;
  std::vector<int64_t> buffer_bytes;
};

// Temporaries share memory only across a barrier, so sharing never adds one.
Placement place_slots(Work& work, std::span<const int> stages, size_t inputs,
                      int64_t max_buffer_bytes) {
  const std::map<int, Lifetime> lifetimes = find_lifetimes(work, stages);
  const Arena arena = lay_out(values_of(lifetimes), kAlignment, max_buffer_bytes);
  const size_t first_input = kFirstArenaBase + arena.buffer_bytes.size();
  std::vector<CapturedLaunch::Place> places(work.count_slots());
  auto place = arena.places.begin();
  for (int number = 0; number < work.count_slots(); ++number) {
    const Slot& slot = work.slot(number);
    if (lifetimes.contains(number)) {
      places[number] = {kFirstArenaBase + place->buffer, place->offset};
      ++place;
    }
    if (slot.role == Slot::Role::kInput) places[number] = {first_input + slot.number};
    if (slot.role == Slot::Role::kOutput) places[number] = {first_input + inputs + slot.number};
  }
  return {std::move(places), arena.buffer_bytes};
}

std::string list_dispatches(Work& work, const gpu::Tape& tape, std::span<const int64_t> buffers) {
  constexpr int kNameWidth = 56;
  std::ostringstream text;
  std::vector<int> times;
  int barriers = 0;
  for (size_t i = 0; i < tape.steps.size(); ++i) {
    const gpu::Tape::Step& step = tape.steps[i];
    barriers += static_cast<int>(step.barrier_before);
    text << (step.barrier_before || i == 0 ? "- " : "  ") << std::left << std::setw(kNameWidth)
         << step.name << ' ' << work.tasks[i].results << '\n';
    times.push_back(static_cast<int>(i));
  }
  const int64_t arena_bytes = std::reduce(buffers.begin(), buffers.end());
  const std::string parts = buffers.size() > 1 ? concat(" in ", buffers.size(), " buffers") : "";
  return text.str() +
         concat(tape.steps.size(), " dispatches, ", barriers, " barriers, an arena of ",
                arena_bytes, " bytes", parts, " for at most ",
                largest_live_set(values_of(find_lifetimes(work, times))), " in use at once\n");
}

}  // namespace

Plan::Plan(gpu::Device& device, const Graph& graph, std::span<const View> inputs,
           std::span<const int64_t> symbols)
    : device_(device), is_mutated_(graph.find_mutated()) {
  Work work;
  Expansion expansion = expand(device, graph, inputs, symbols, work);
  outputs_ = std::move(expansion.outputs);
  philox_offsets_ = expansion.philox_offsets;
  fuse(device, work);
  at_risk_ = find_at_risk(work, inputs.size());

  const std::vector<int> stages = number_stages(work);
  // The allocator rounds a size up.
  const int64_t max_buffer_bytes = device.capabilities().buffer_bytes / kAlignment * kAlignment;
  const Placement placement = place_slots(work, stages, inputs.size(), max_buffer_bytes);
  arena_buffer_bytes_ = placement.buffer_bytes;
  compile_kernels(device, work);
  for (size_t i = 0; i < work.tasks.size(); ++i) {
    work.tasks[i].launch->append_to(tape_, placement.places, i > 0 && stages[i] != stages[i - 1]);
  }
  text_ = list_dispatches(work, tape_, arena_buffer_bytes_);
}

void Plan::run(std::span<const View> inputs, std::span<const gpu::Pointer> outputs,
               ops::PhiloxState philox_state) const {
  std::vector<uint64_t> bases(kFirstArenaBase);
  bases.reserve(kFirstArenaBase + arena_buffer_bytes_.size() + inputs.size() + outputs.size());
  bases[CapturedLaunch::kPhiloxSeedBase] = philox_state.seed;
  bases[CapturedLaunch::kPhiloxOffsetBase] = philox_state.offset;
  std::vector<gpu::Buffer> arena;
  arena.reserve(arena_buffer_bytes_.size());
  for (const int64_t bytes : arena_buffer_bytes_) {
    const gpu::Buffer& buffer = arena.emplace_back(device_.memory().allocate(bytes));
    bases.push_back(device_.address_of({buffer.pointer(), bytes}));
  }
  std::vector<gpu::Access> accesses;
  accesses.reserve(inputs.size() + outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    accesses.push_back({gpu::Array(inputs[i]).range, is_mutated_[i]});
    bases.push_back(device_.address_of(accesses.back().range) -
                    inputs[i].data.offset() % kMaxVectorBytes);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    accesses.push_back({{outputs[i], gpu::Array(outputs_[i]).range.bytes}, true});
    bases.push_back(device_.address_of(accesses.back().range));
  }
  std::vector<gpu::Access> at_risk;
  at_risk.reserve(at_risk_.size());
  for (const size_t number : at_risk_) at_risk.push_back(accesses[number]);
  device_.stream().replay(tape_, bases, accesses, at_risk);
}

}  // namespace pumice::graph
