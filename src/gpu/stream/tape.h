// Dispatches that are ready to be queued many times, each time with other memory.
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
  };

  // Eight bytes of the arguments, which are one of a replay's words plus a constant.
  struct Blank {
    size_t position;
    size_t word;
    uint64_t added;
  };

  std::vector<Step> steps;
  std::vector<std::byte> arguments;
  std::vector<Blank> blanks;
};

}  // namespace pumice::gpu
