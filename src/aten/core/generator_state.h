// The state of a random generator, for callers that do not include PyTorch.
#pragma once

#include <cstdint>

namespace pumice::aten {

struct Draw {
  uint64_t seed;
  uint64_t number;  // no two draws after one seeding share it
};

// The next draw of a device's default generator.
Draw default_generator_state(int index);
void set_default_generator_state(int index, Draw state);

}  // namespace pumice::aten
