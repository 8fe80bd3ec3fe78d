// GLSL to SPIR-V, through the linked glslang.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pumice::gpu {

enum class Target : uint8_t { kVulkan12, kVulkan13 };

// Includes are looked up among the embedded shaders. Throws with glslang's messages.
std::vector<uint32_t> compile(const std::string& source, Target target);

// For cache keys: it changes whenever the same source could compile to different SPIR-V.
std::string compiler_identity(Target target);

}  // namespace pumice::gpu
