// The exceptions that the library throws, and its warnings. It never aborts.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace pumice {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// Valid work that this device cannot do. Thrown before any output is written, so that the caller
// may do the work elsewhere.
class Unsupported : public Error {
 public:
  using Error::Error;
};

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

using WarningHandler = void (*)(const std::string& message);

// Warnings go to standard error until a handler is set.
void set_warning_handler(WarningHandler handler);
void warn(const std::string& message);

}  // namespace pumice
