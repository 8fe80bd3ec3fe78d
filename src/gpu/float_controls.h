// Asks the driver for IEEE 754 behaviour, which Vulkan leaves optional.
#pragma once

#include <cstdint>
#include <vector>

namespace pumice::gpu {

// What a device can promise.
struct FloatControls {
  bool float16 = false;  // special values, denormals and rounding to nearest even
  bool float32 = false;  // special values: NaN, infinities and signed zeros
  bool float64 = false;  // special values
};

// Adds an execution mode for each width of float that the module uses. This cannot be written in
// GLSL, where glslang keeps only the last width that a mode is given.
void request_float_controls(std::vector<uint32_t>& spirv, FloatControls controls);

}  // namespace pumice::gpu
