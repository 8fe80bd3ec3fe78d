// Reads settings as people type them.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace pumice::text {

// Windows' `set`, and files of variables, leave spaces, carriage returns and quotes round a value.
inline std::string_view trimmed(std::string_view typed) {
  constexpr std::string_view kSpaces = " \t\r\n";
  typed.remove_prefix(std::min(typed.find_first_not_of(kSpaces), typed.size()));
  typed.remove_suffix(typed.size() - (typed.find_last_not_of(kSpaces) + 1));
  const bool is_quoted =
      typed.size() >= 2 && typed.front() == typed.back() && (typed[0] == '"' || typed[0] == '\'');
  return is_quoted ? typed.substr(1, typed.size() - 2) : typed;
}

// Trimmed, and in lower case.
inline std::string keyword(std::string_view typed) {
  std::string word(trimmed(typed));
  for (char& c : word) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return word;
}

// Empty for a word that means neither on nor off.
inline std::optional<bool> parse_switch(std::string_view typed) {
  const std::string word = keyword(typed);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

// Empty unless all of `digits` is a number, not negative, that `Number` can hold.
template <std::integral Number>
std::optional<Number> parse_whole_number(std::string_view digits) {
  Number value = 0;
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || stop != digits.data() + digits.size() || std::cmp_less(value, 0)) {
    return std::nullopt;
  }
  return value;
}

}  // namespace pumice::text
