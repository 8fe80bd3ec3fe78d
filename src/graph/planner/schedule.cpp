#include "graph/planner/schedule.h"

#include <numeric>
#include <tuple>

#include "graph/planner/expand.h"

namespace pumice::graph {
namespace {

using gpu::Tape;

// Dispatches between two barriers make a stage, and may overlap. Returns each task's stage.
std::vector<int> number_stages(std::span<const Task* const> tasks) {
  gpu::HazardTracker hazards;
  std::vector<int> stages;
  stages.reserve(tasks.size());
  int stage = 0;
  for (const Task* task : tasks) {
    stages.push_back(stage += static_cast<int>(hazards.record(task->accesses())));
  }
  return stages;
}

// The live range of each temporary in use, by slot. Task i runs at `times[i]`.
std::map<int, Lifetime> find_lifetimes(const Work& work, std::span<const Task* const> tasks,
                                       const Places& given, std::span<const int> times) {
  std::map<int, Lifetime> lifetimes;
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (const gpu::Access& access : tasks[task]->accesses()) {
      const int slot = access.range.begin.slot();
      if (given.contains(slot)) continue;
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

}  // namespace

uint64_t base_address(const gpu::Device& device, gpu::Range range) {
  return device.address_of(range) - range.begin.offset() % kMaxVectorBytes;
}

Arena lay_out_on(const gpu::Device& device, std::span<const Lifetime> lifetimes) {
  constexpr int64_t kAlignment = gpu::Allocator::kAlignment;
  // The allocator rounds a size up.
  const int64_t max_buffer_bytes = device.capabilities().buffer_bytes / kAlignment * kAlignment;
  return lay_out(lifetimes, kAlignment, max_buffer_bytes);
}

Schedule::Schedule(const gpu::Device& device, const Work& work, std::span<const Task* const> tasks,
                   const Places& given, size_t given_bases) {
  // Temporaries share memory only across a barrier, so sharing never adds one.
  const std::vector<int> stages = number_stages(tasks);
  const std::map<int, Lifetime> lifetimes = find_lifetimes(work, tasks, given, stages);
  const Arena arena = lay_out_on(device, values_of(lifetimes));
  arena_buffer_bytes_ = arena.buffer_bytes;

  std::vector<gpu::CapturedLaunch::Place> places(work.count_slots());
  for (const auto& [slot, place] : given) places[slot] = place;
  for (auto place = arena.places.begin(); const auto& [slot, lifetime] : lifetimes) {
    places[slot] = {given_bases + place->buffer, place->offset};
    ++place;
  }
  for (size_t i = 0; i < tasks.size(); ++i) {
    tasks[i]->launch->append_to(tape_, places, i > 0 && stages[i] != stages[i - 1]);
  }
  // What a replay will write over would otherwise tell equal schedules apart.
  for (const Tape::Relocation& relocation : tape_.relocations) {
    std::fill_n(&tape_.arguments[relocation.position], sizeof(uint64_t), std::byte{0});
  }

  std::vector<int> times(tasks.size());
  std::iota(times.begin(), times.end(), 0);
  live_bytes_ = largest_live_set(values_of(find_lifetimes(work, tasks, given, times)));
}

std::vector<gpu::Buffer> Schedule::allocate_arena(gpu::Device& device) const {
  std::vector<gpu::Buffer> arena;
  arena.reserve(arena_buffer_bytes_.size());
  for (const int64_t bytes : arena_buffer_bytes_) arena.push_back(device.memory().allocate(bytes));
  return arena;
}

void Schedule::run(gpu::Device& device, std::vector<uint64_t> bases,
                   const std::vector<gpu::Buffer>& arena, std::span<const gpu::Access> accesses,
                   std::span<const gpu::Access> at_risk) const {
  for (size_t i = 0; i < arena.size(); ++i) {
    bases.push_back(device.address_of({arena[i].pointer(), arena_buffer_bytes_[i]}));
  }
  device.stream().replay(tape_, bases, accesses, at_risk);
}

std::string Schedule::summary() const {
  const size_t buffers = arena_buffer_bytes_.size();
  return concat(tape_.steps.size(), " dispatches, ",
                std::ranges::count_if(tape_.steps, &Tape::Step::barrier_before),
                " barriers, an arena of ",
                std::reduce(arena_buffer_bytes_.begin(), arena_buffer_bytes_.end()), " bytes",
                buffers > 1 ? concat(" in ", buffers, " buffers") : "", " for at most ",
                live_bytes_, " in use at once\n");
}

bool Schedule::does_the_same_as(const Schedule& other) const {
  const auto of_step = [](const Tape::Step& step) {
    return std::tuple(step.pipeline, step.groups, step.arguments_offset);
  };
  const auto of_relocation = [](const Tape::Relocation& one) {
    return std::tuple(one.position, one.base, one.addend);
  };
  return tape_.arguments == other.tape_.arguments &&
         std::ranges::equal(tape_.steps, other.tape_.steps, {}, of_step, of_step) &&
         std::ranges::equal(tape_.relocations, other.tape_.relocations, {}, of_relocation,
                            of_relocation);
}

}  // namespace pumice::graph
