// What the compiler does for kernels that users write, which nobody has sized for the device.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "gpu/device/capabilities.h"
#include "gpu/launch/variant.h"

namespace pumice::gpu {

// Defined by the launch of such a kernel.
extern const Name kIsUserCode;

// Its buffers' names start with this, so that no accessor takes the name of another macro.
constexpr std::string_view kUserPrefix = "user_";

// Throws if the module needs what the device lacks. A driver would not say so, and might crash.
void check_requirements(std::span<const uint32_t> spirv, const Capabilities& capabilities);

// Throws glslang's messages unless the variant compiles. It needs no device, and keeps nothing.
void check_compiles(const Variant& variant);

}  // namespace pumice::gpu
