// Programs that recover from a full GPU catch torch.OutOfMemoryError.
#pragma once

#include <c10/util/Exception.h>

#include "pumice/types.h"

namespace pumice::aten {

template <class Work>
decltype(auto) with_torch_errors(Work work) {
  try {
    return work();
  } catch (const OutOfMemory& error) {
    TORCH_CHECK_WITH(OutOfMemoryError, false, error.what());
  }
}

// The function, with those errors.
template <auto kFunction>
struct WithTorchErrors;

template <class Result, class... Arguments, Result (*kFunction)(Arguments...)>
struct WithTorchErrors<kFunction> {
  static Result call(Arguments... arguments) {
    return with_torch_errors([&]() -> Result { return kFunction(arguments...); });
  }
};

}  // namespace pumice::aten
