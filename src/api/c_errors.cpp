#include "api/c_errors.h"

#include <cstdio>
#include <new>

#include "graph/ir/wrong_inputs.h"

namespace pumice::c_api {
namespace {

// A plain array needs no memory when there is none, and outlasts a thread's destructors.
thread_local char last_error[4096];

// Starts a UTF-8 character.
size_t boundary_before(std::string_view text, size_t at) {
  const size_t earliest = at - 3;
  while (at > earliest && (text[at] & 0xC0) == 0x80) --at;
  return at;
}

// A long message loses its middle, since its subject comes first and its cause last.
pumice_status keep(pumice_status status, const char* function, const char* text) {
  const std::string_view message = text;
  constexpr size_t kHalf = sizeof last_error / 2 - 64;
  const bool is_long = message.size() > 2 * kHalf;
  const size_t head = is_long ? boundary_before(message, kHalf) : message.size();
  const size_t tail = is_long ? boundary_before(message, message.size() - kHalf) : message.size();
  std::snprintf(last_error, sizeof last_error, "%s%s%.*s%s%s", function, *function ? ": " : "",
                static_cast<int>(head), text, is_long ? "..." : "", text + tail);
  return status;
}

}  // namespace

pumice_status report_current_exception(const char* function, pumice_status usual) noexcept try {
  throw;
} catch (const InvalidArgument& error) {
  return keep(PUMICE_ERROR_INVALID_ARGUMENT, function, error.what());
} catch (const graph::WrongInputs& error) {
  return keep(PUMICE_ERROR_INVALID_ARGUMENT, "", error.what());
} catch (const OutOfMemory& error) {
  return keep(PUMICE_ERROR_OUT_OF_MEMORY, "", error.what());
} catch (const Unsupported& error) {
  return keep(PUMICE_ERROR_UNSUPPORTED, "", error.what());
} catch (const Error& error) {
  return keep(usual, "", error.what());
} catch (const std::bad_alloc&) {
  return keep(PUMICE_ERROR_OUT_OF_MEMORY, function, "this computer has run out of memory");
} catch (const std::exception& error) {
  return keep(usual, function, error.what());
} catch (...) {
  return keep(PUMICE_ERROR, function, "an exception of an unknown type was thrown");
}

}  // namespace pumice::c_api

const char* pumice_last_error() { return pumice::c_api::last_error; }
