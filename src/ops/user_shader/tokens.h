// A user's GLSL as tokens, each of which remembers its line.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pumice::ops {

// A word, which is a name or a part of a number, or else one character.
struct Token {
  std::string_view text;
  int line = 1;  // in a directive, that of its #
  bool is_in_directive = false;
  bool follows_space = true;

  bool is_word() const;
  bool operator==(std::string_view other) const { return text == other; }
};

class ShaderText {
 public:
  // Takes any line ends.
  explicit ShaderText(std::string_view source);

  // They point into this object. Comments and Unicode's spaces count as space.
  std::vector<Token> tokenize() const;

  // Throws `complaint`, with the number and the text of the line.
  [[noreturn]] void fail_at(int line, std::string_view complaint) const;

 private:
  size_t length_of_space(std::string_view rest, int line) const;

  std::string text_;
};

// GLSL in which each token is on its own line again.
std::string text_of(std::span<const Token> tokens);

}  // namespace pumice::ops
