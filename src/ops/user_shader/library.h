// The kernels of a user's GLSL, in the dialect that docs/shaders.md describes.
#pragma once

#include <array>
#include <memory>

#include "gpu/launch/variant.h"
#include "ops/user_shader/tokens.h"

namespace pumice::ops {

struct Parameter {
  enum class Type : uint8_t {
    kIn,
    kOut,
    kInOut,
    kAtomic,
    kBool,
    kInt,
    kUInt,
    kInt64,
    kIndex,
    kFloat,
    kValue,
  };
  static constexpr auto kSpellings =
      std::to_array<std::string_view>({"in tensor", "out tensor", "inout tensor", "atomic tensor",
                                       "bool", "int", "uint", "int64_t", "index_t", "float", "T"});

  std::string name;
  Type type;

  // In the preamble: the buffer's name or the argument's, and a tensor's two arguments.
  gpu::Name field = "";
  gpu::Name numel_field = "";
  gpu::Name sizes_field = "";

  std::string_view spelling() const { return kSpellings[static_cast<size_t>(type)]; }
  bool is_tensor() const { return type <= Type::kAtomic; }
  bool is_written() const { return is_tensor() && type != Type::kIn; }
};

struct UserKernel {
  gpu::Name name = "";
  std::vector<Parameter> parameters;
  bool uses_sizes = false;
  bool uses_subgroups = false;

  // For Launch::add_source, before user_shader.comp. It has only what this kernel reaches.
  gpu::Name glsl = "";

  std::shared_ptr<const ShaderText> text;
  int line = 0;
};

// What glslang calls the user's own text.
constexpr std::string_view kUserFile = "user";

// Reads a source once, and keeps its kernels until the process ends. It compiles nothing, so it
// throws only for what is wrong outside the functions' bodies.
const std::vector<UserKernel>& user_kernels(std::string_view source);

const UserKernel& user_kernel(std::string_view source, std::string_view name);

}  // namespace pumice::ops
