// The caller's mistake, which the C API tells from a failure of the device.
#pragma once

#include "pumice/types.h"

namespace pumice::graph {

class WrongInputs : public Error {
 public:
  using Error::Error;
};

}  // namespace pumice::graph
