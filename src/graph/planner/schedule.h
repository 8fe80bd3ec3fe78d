// Tasks made ready to run: a tape with their barriers, and an arena for their temporaries.
#pragma once

#include <map>

#include "gpu/device/device.h"
#include "graph/planner/arena.h"
#include "graph/planner/work.h"

namespace pumice::graph {

// The slots that lie outside the arena, by number.
using Places = std::map<int, gpu::CapturedLaunch::Place>;

// A replay's base addresses are the Philox state, those that Places name, and the arena's buffers.
constexpr size_t kFirstGivenBase = gpu::CapturedLaunch::kPhiloxOffsetBase + 1;

// Where the slot that holds `range` starts. An input's slot keeps that input's misalignment.
uint64_t base_address(const gpu::Device& device, gpu::Range range);

// With the allocator's alignment, in buffers that the device allows.
Arena lay_out_on(const gpu::Device& device, std::span<const Lifetime> lifetimes);

class Schedule {
 public:
  Schedule() = default;

  // Every task is a compiled launch. `given_bases` counts the Philox state too.
  Schedule(const gpu::Device& device, const Work& work, std::span<const Task* const> tasks,
           const Places& given, size_t given_bases);

  std::vector<gpu::Buffer> allocate_arena(gpu::Device& device) const;

  // See Stream::replay.
  void run(gpu::Device& device, std::vector<uint64_t> bases, const std::vector<gpu::Buffer>& arena,
           std::span<const gpu::Access> accesses, std::span<const gpu::Access> at_risk = {}) const;

  // It has a step for each task.
  const gpu::Tape& tape() const { return tape_; }

  // A line of counts and sizes.
  std::string summary() const;

  bool does_the_same_as(const Schedule& other) const;

 private:
  gpu::Tape tape_;
  std::vector<int64_t> arena_buffer_bytes_;
  int64_t live_bytes_ = 0;  // the most that are in use at once
};

}  // namespace pumice::graph
