// Captured dispatches, ready to be replayed many times, each time on other memory.
#pragma once

#include <cstddef>
#include <vector>

#include "gpu/stream/command.h"

namespace pumice::gpu {

struct Tape {
  struct Step {
    const vulkan::Pipeline* pipeline;
    const char* name;
    int64_t groups;
    int64_t work;
    size_t arguments_offset;
    size_t arguments_bytes;
    bool barrier_before;
    bool may_fault;  // see Stream::Grid
  };

  // A replay writes `bases[base] + addend` over the eight bytes at `position` of the arguments.
  // A base is the address of an input, an output or an arena buffer, or part of the Philox state.
  struct Relocation {
    size_t position;
    size_t base;
    uint64_t addend;
  };

  std::vector<Step> steps;
  std::vector<std::byte> arguments;
  std::vector<Relocation> relocations;
};

}  // namespace pumice::gpu
