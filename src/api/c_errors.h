// Turns exceptions into the C API's codes and messages.
#pragma once

#include "gpu/base/error.h"
#include "pumice/c_api.h"

namespace pumice::c_api {

class InvalidArgument : public Error {
 public:
  using Error::Error;
};

// For a catch block. Keeps the message for pumice_last_error, and allocates nothing. An Error of no
// particular kind gets the code `usual`.
pumice_status report_current_exception(const char* function, pumice_status usual) noexcept;

template <class Work>
pumice_status guarded(const char* function, pumice_status usual, Work work) noexcept {
  try {
    work();
    return PUMICE_OK;
  } catch (...) {
    return report_current_exception(function, usual);
  }
}

template <class Work>
pumice_status guarded(const char* function, Work work) noexcept {
  return guarded(function, PUMICE_ERROR, work);
}

}  // namespace pumice::c_api
