// The text of every shader, embedded at build time under its path below src/.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace pumice::gpu {

struct ShaderSource {
  std::string_view path;
  std::string_view text;
};

// Written by cmake/EmbedShaders.cmake.
std::span<const ShaderSource> embedded_shaders();

// Adds a shader that is not a file. Both strings must live as long as the process.
void add_shader(ShaderSource source);

std::string_view shader_text(std::string_view path);

// `source`, followed by every file that it includes, directly or not.
std::string with_dependencies(std::string_view source);

}  // namespace pumice::gpu
