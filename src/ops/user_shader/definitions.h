// The top level of a user's GLSL, and which parts of it a kernel reaches.
#pragma once

#include <set>

#include "ops/user_shader/tokens.h"

namespace pumice::ops {

struct Definition {
  enum class Kind : uint8_t {
    kKernel,
    kOptional,  // a function or shared memory, which only the kernels that reach it have
    kMacro,     // its tokens may lie within another definition's
    kOther,
  };

  Kind kind = Kind::kOther;
  std::span<const Token> tokens;
  std::vector<std::string_view> names;
};

// Throws where brackets do not match.
std::vector<Definition> find_definitions(const ShaderText& text, std::span<const Token> tokens);

// The words in a kernel, and in every function and macro that those lead to.
std::set<std::string_view> words_reached(const Definition& kernel,
                                         std::span<const Definition> definitions);

// The tokens of the directive that starts `rest`.
std::span<const Token> directive_at(std::span<const Token> rest);

}  // namespace pumice::ops
