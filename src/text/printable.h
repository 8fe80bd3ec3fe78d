// Makes text from a file safe to show, since a terminal obeys control characters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pumice::text {

// Writes each byte of a C0 or C1 control as \xNN. All other UTF-8 stays as it is.
inline std::string printable(std::string_view raw) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  constexpr uint8_t kLeadOfC1 = 0xC2;
  const auto byte_at = [&](size_t i) { return i < raw.size() ? static_cast<uint8_t>(raw[i]) : 0; };
  const auto is_c1 = [](int byte) { return byte >= 0x80 && byte < 0xA0; };
  std::string shown;
  for (size_t i = 0; i < raw.size(); ++i) {
    const int byte = byte_at(i);
    const int before = i > 0 ? byte_at(i - 1) : 0;
    const bool is_control = byte < 0x20 || byte == 0x7F ||
                            (byte == kLeadOfC1 && is_c1(byte_at(i + 1))) ||
                            (is_c1(byte) && (before < 0x80 || before == kLeadOfC1));
    if (is_control) {
      shown += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    } else {
      shown += raw[i];
    }
  }
  return shown;
}

}  // namespace pumice::text
