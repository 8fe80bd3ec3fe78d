// What a graph comes to for one set of sizes: tasks that read and write slots of memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/launch/graph_capture.h"
#include "ops/core/fusion/chain.h"

namespace pumice::graph {

using ops::Chain;
using ops::View;

// Either a chain or a launch.
struct Task {
  std::optional<Chain> chain;
  std::unique_ptr<gpu::CapturedLaunch> launch;
  std::string results;  // the names of the values that it works towards, for people

  // Leaves out empty ones.
  std::vector<gpu::Access> accesses() const;
};

struct Slot {
  enum class Role : uint8_t { kTemporary, kInput, kOutput };

  Role role = Role::kTemporary;
  int number = 0;                    // among the inputs, or the outputs
  bool is_written_in_parts = false;  // no element by two tasks, which therefore need no order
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

  // Whether a view has each element of its slot once.
  bool fills_slot(const View& view) const;

  // Makes tasks of what has been recorded since the last call.
  void collect_launches(const std::string& results);

 private:
  std::vector<Slot> slots_;
};

}  // namespace pumice::graph
