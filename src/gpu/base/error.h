// How the library throws and warns.
#pragma once

#include <sstream>
#include <string>

#include "pumice/types.h"

namespace pumice {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  // The host program's locale must not group the digits of generated shader source.
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class Exception = Error, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Exception(concat(parts...));
}

inline void expect(bool condition, std::string_view complaint) {
  if (!condition) fail(complaint);
}

// Runs `work`, and puts what `subject()` returns before the message of any error that it throws.
template <class Subject, class Work>
auto naming_errors(Subject subject, Work work) {
  try {
    return work();
  } catch (const OutOfMemory& error) {
    fail<OutOfMemory>(subject(), ": ", error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>(subject(), ": ", error.what());
  } catch (const Error& error) {
    fail(subject(), ": ", error.what());
  }
}

using WarningHandler = void (*)(const std::string& message);

// Warnings go to standard error until a handler is set.
void set_warning_handler(WarningHandler handler);
void warn(const std::string& message);

}  // namespace pumice
