// The device's random generator: a Philox seed and offset.
#pragma once

#include <ATen/core/Generator.h>

#include <optional>

#include "aten/core/generator_state.h"

namespace pumice::aten {

// Neither opens the device. An index of -1 means the current one.
at::Generator new_generator(int index);
const at::Generator& default_generator(int index);

// The state of `generator`, or else of the device's default one. Its offset advances by `count`.
// Under stream capture the seed is a placeholder, which only kernels can use.
PhiloxState next_philox_state(const std::optional<at::Generator>& generator, int index,
                              uint64_t count = 1);

}  // namespace pumice::aten
