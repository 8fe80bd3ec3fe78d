// A graph expanded for one set of sizes: tasks that read and write slots of memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/launch/graph_capture.h"
#include "ops/core/fusion/chain.h"
#include "ops/gemm/siblings.h"

namespace pumice::graph {

using ops::Chain;
using ops::View;

// Either a chain or a launch.
struct Task {
  std::optional<Chain> chain;
  std::unique_ptr<gpu::CapturedLaunch> launch;
  std::string results;  // the names of the graph's values that it computes, for printed plans

  // Memory whose earlier writers it waits for, though it does not read it.
  std::vector<gpu::Range> awaited = {};

  // What a launch computes, where a fusion pass may then replace it.
  std::optional<Chain> as_row_sum = {};
  std::optional<ops::Siblings> as_siblings = {};

  // A GEMM's main loop has no room for a longer prologue than a cast and a scale.
  bool only_widens = false;

  bool is_empty() const { return !chain && !launch; }

  // The ranges that it reads and writes, less any empty ones.
  std::vector<gpu::Access> accesses() const;
};

struct Slot {
  enum class Role : uint8_t { kTemporary, kInput, kOutput, kUploaded };

  Role role = Role::kTemporary;
  int number = 0;                    // among the inputs, or the outputs
  bool is_written_in_parts = false;  // its writers are disjoint, as cat's are, and need no order
};

struct Work {
  gpu::GraphCapture capture;
  std::vector<Task> tasks;  // in an order in which they could run

  Slot& slot(int number) {
    slots_.resize(capture.slot_bytes().size());
    return slots_[number];
  }
  Slot& slot(const View& view) { return slot(view.data.slot()); }
  int count_slots() const { return static_cast<int>(capture.slot_bytes().size()); }

  bool is_temporary(int number) { return slot(number).role == Slot::Role::kTemporary; }

  // Whether a view covers each element of its slot exactly once.
  bool fills_slot(const View& view) const;

  // Makes tasks of the launches captured since the last call. Returns how many.
  size_t collect_launches(const std::string& results);

 private:
  std::vector<Slot> slots_;
};

}  // namespace pumice::graph
