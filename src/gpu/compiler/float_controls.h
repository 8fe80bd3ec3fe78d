// Asks the driver for IEEE 754 behaviour, which Vulkan leaves optional.
#pragma once

#include <cstdint>
#include <vector>

namespace pumice::gpu {

struct FloatModes {
  bool special_values = false;  // NaN, infinities and signed zeros
  bool denormals = false;
  bool rounding = false;  // to nearest even
};

struct FloatControls {
  FloatModes float16;
  FloatModes float32;
  FloatModes float64;
};

// Adds execution modes for each width of float that the module uses. This cannot be written in
// GLSL, where glslang keeps only the last width that a mode is given.
void request_float_controls(std::vector<uint32_t>& spirv, const FloatControls& controls);

}  // namespace pumice::gpu
