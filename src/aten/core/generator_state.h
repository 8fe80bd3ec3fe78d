// The state of a random generator, for callers that do not include PyTorch.
#pragma once

#include <cstdint>

namespace pumice::aten {

struct PhiloxState {
  uint64_t seed;
  uint64_t offset;  // counts the random operators run since seeding
};

// What the next random operator would get from a device's default generator.
PhiloxState default_generator_state(int index);
void set_default_generator_state(int index, PhiloxState state);

}  // namespace pumice::aten
