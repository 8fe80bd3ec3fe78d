// The device's random generator: a Philox key, and a count of the draws made with it.
#pragma once

#include <ATen/core/Generator.h>

#include <optional>

#include "aten/core/generator_state.h"

namespace pumice::aten {

// Neither opens the device. An index of -1 means the current one.
at::Generator new_generator(int index);
const at::Generator& default_generator(int index);

// Takes the first of `count` draws from `generator`, or else from the device's default one.
Draw next_draw(const std::optional<at::Generator>& generator, int index, uint64_t count = 1);

}  // namespace pumice::aten
