#include "ops/user_shader/definitions.h"

#include <algorithm>
#include <map>

#include "gpu/base/error.h"

namespace pumice::ops {
namespace {

using Kind = Definition::Kind;

// Tokens outside directives.
using Code = std::span<const Token* const>;

constexpr std::string_view kOpening = "([{";
constexpr std::string_view kClosing = ")]}";

bool starts_kernel(Code code) {
  return code.size() > 1 && *code[0] == "kernel" && code[1]->is_word();
}

// The position of the bracket that closes the first token, or 0 if that opens none.
size_t skip_brackets(const ShaderText& text, Code code) {
  std::vector<const Token*> open;
  for (size_t i = 0; i < code.size(); ++i) {
    const Token& token = *code[i];
    if (kOpening.find(token.text) != std::string_view::npos) open.push_back(&token);
    if (const size_t pair = kClosing.find(token.text); pair != std::string_view::npos) {
      if (open.empty()) text.fail_at(token.line, concat("this ", token.text, " closes nothing"));
      // A brace is the likeliest to be right, so it is the other that is wrong.
      if (open.back()->text[0] != kOpening[pair]) {
        if (*open.back() != "{") break;
        text.fail_at(token.line, concat("this ", token.text, " closes nothing"));
      }
      open.pop_back();
    }
    if (open.empty()) return i;
  }
  text.fail_at(open.back()->line, concat("this ", open.back()->text, " is never closed"));
}

// The tokens of the first definition, less what is in brackets. A function ends with its body, and
// the use of a macro with its arguments.
std::vector<const Token*> take_outline(const ShaderText& text, Code& code) {
  std::vector<const Token*> outline;
  while (!code.empty() && (outline.empty() || !starts_kernel(code))) {
    const bool follows_parenthesis = !outline.empty() && *outline.back() == ")";
    if (follows_parenthesis && code[0]->is_word()) break;
    const size_t last = skip_brackets(text, code);
    outline.push_back(code[0]);
    if (last > 0) outline.push_back(code[last]);
    code = code.subspan(last + 1);
    if (*outline.back() == ";" || (*outline.back() == "}" && follows_parenthesis)) break;
  }
  return outline;
}

Definition describe(Code outline) {
  Definition definition{.tokens = {outline.front(), outline.back() + 1}};
  if (starts_kernel(outline)) {
    definition.kind = Kind::kKernel;
  } else if (*outline[0] == "shared") {
    definition.kind = Kind::kOptional;
    for (size_t i = 2; i + 1 < outline.size(); ++i) {
      if (outline[i]->is_word() && !outline[i + 1]->is_word()) {
        definition.names.push_back(outline[i]->text);
      }
    }
  } else {
    const auto mark = std::ranges::find_if(
        outline, [](const Token* token) { return *token == "(" || *token == "="; });
    if (mark != outline.end() && **mark == "(" && mark - outline.begin() >= 2) {
      definition.kind = Kind::kOptional;
      definition.names.push_back(mark[-1]->text);
    }
  }
  return definition;
}

}  // namespace

std::span<const Token> directive_at(std::span<const Token> rest) {
  const auto is_after = [&](const Token& token) { return token.line != rest[0].line; };
  return {rest.begin(), std::ranges::find_if(rest, is_after)};
}

std::vector<Definition> find_definitions(const ShaderText& text, std::span<const Token> tokens) {
  std::vector<Definition> definitions;
  std::vector<const Token*> all_code;
  while (!tokens.empty()) {
    const std::span taken = tokens[0].is_in_directive ? directive_at(tokens) : tokens.first(1);
    if (!taken[0].is_in_directive) {
      all_code.push_back(taken.data());
    } else if (taken.size() > 2 && taken[1] == "define") {
      definitions.push_back({Kind::kMacro, taken, {taken[2].text}});
    }
    tokens = tokens.subspan(taken.size());
  }
  for (Code code = all_code; !code.empty();) {
    definitions.push_back(describe(take_outline(text, code)));
  }
  return definitions;
}

std::set<std::string_view> words_reached(const Definition& kernel,
                                         std::span<const Definition> definitions) {
  std::multimap<std::string_view, const Definition*> by_name;
  std::vector<const Definition*> unread{&kernel};
  for (const Definition& definition : definitions) {
    if (definition.kind == Kind::kOther) unread.push_back(&definition);
    for (const std::string_view name : definition.names) by_name.emplace(name, &definition);
  }
  std::set<std::string_view> words;
  while (!unread.empty()) {
    const Definition& definition = *unread.back();
    unread.pop_back();
    // A kernel's own name means nothing to the code, which may have a function of that name.
    for (const Token& token : definition.tokens.subspan(&definition == &kernel ? 3 : 0)) {
      if (!token.is_word() || !words.insert(token.text).second) continue;
      for (auto [found, end] = by_name.equal_range(token.text); found != end; ++found) {
        unread.push_back(found->second);
      }
    }
  }
  return words;
}

}  // namespace pumice::ops
