#include "ops/user_shader/tokens.h"

#include <algorithm>
#include <array>

#include "gpu/base/error.h"

namespace pumice::ops {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMaxQuotedBytes = 200;

// The byte order mark, and what comes with code that is copied from a page.
constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ", "\t", "\f", "\v", "\xEF\xBB\xBF", "\xC2\xA0", "\xE2\x80\x82", "\xE2\x80\x83",
     "\xE2\x80\x89", "\xE2\x80\x8B", "\xE2\x80\xAF", "\xE3\x80\x80"});

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool continues_character(char c) { return (static_cast<uint8_t>(c) & 0xC0) == 0x80; }

std::string_view line_of(std::string_view text, int line) {
  for (; line > 1 && !text.empty(); --line) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  text = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  size_t length = std::min(text.size(), kMaxQuotedBytes);
  while (length < text.size() && continues_character(text[length])) ++length;
  return text.substr(0, length);
}

}  // namespace

bool Token::is_word() const { return is_in_word(text[0]); }

ShaderText::ShaderText(std::string_view source) {
  if (source.starts_with(kSpaces[4])) source.remove_prefix(kSpaces[4].size());
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i, 2) != "\r\n") text_ += source[i] == '\r' ? '\n' : source[i];
  }
}

void ShaderText::fail_at(int line, std::string_view complaint) const {
  std::string quoted(line_of(text_, line));
  std::ranges::replace_if(quoted, [](char c) { return static_cast<uint8_t>(c) < ' '; }, ' ');
  fail("line ", line, " of the shader: ", complaint, ", in `", quoted, '`');
}

// A backslash at the end of a line continues a directive, or a comment.
size_t ShaderText::length_of_space(std::string_view rest, int line) const {
  if (rest.starts_with("//")) {
    size_t end = rest.find('\n');
    while (end != kNowhere && rest[end - 1] == '\\') end = rest.find('\n', end + 1);
    return std::min(end, rest.size());
  }
  if (rest.starts_with("/*")) {
    const size_t end = rest.find("*/", 2);
    if (end == kNowhere) fail_at(line, "this comment never ends");
    return end + 2;
  }
  if (rest[0] == '\\') {
    const size_t next = rest.find_first_not_of(" \t", 1);
    if (next != kNowhere && rest[next] == '\n') return next + 1;
  }
  for (const std::string_view space : kSpaces) {
    if (rest.starts_with(space)) return space.size();
  }
  return 0;
}

std::vector<Token> ShaderText::tokenize() const {
  std::vector<Token> tokens;
  int line = 1;
  int directive_line = 0;
  bool starts_line = true;
  bool follows_space = true;
  for (std::string_view rest = text_; !rest.empty();) {
    const bool ends_line = rest[0] == '\n';
    if (const size_t space = ends_line ? 1 : length_of_space(rest, line); space > 0) {
      line += static_cast<int>(std::ranges::count(rest.substr(0, space), '\n'));
      if (ends_line) directive_line = 0;
      starts_line |= ends_line;
      follows_space = true;
      rest.remove_prefix(space);
      continue;
    }
    if (rest[0] < '!' || rest[0] > '~') {
      fail_at(line, "only a comment may hold a character that is not printable ASCII");
    }
    if (starts_line && rest[0] == '#') directive_line = line;
    const size_t word = std::ranges::find_if_not(rest, is_in_word) - rest.begin();
    tokens.push_back({.text = rest.substr(0, std::max<size_t>(word, 1)),
                      .line = directive_line > 0 ? directive_line : line,
                      .is_in_directive = directive_line > 0,
                      .follows_space = follows_space});
    rest.remove_prefix(tokens.back().text.size());
    starts_line = follows_space = false;
  }
  return tokens;
}

std::string text_of(std::span<const Token> tokens) {
  std::string text;
  int line = 1;
  for (const Token& token : tokens) {
    for (; line < token.line; ++line) text += '\n';
    if (token.follows_space) text += ' ';
    text += token.text;
  }
  return text + '\n';
}

}  // namespace pumice::ops
