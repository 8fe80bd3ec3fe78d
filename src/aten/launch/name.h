// The name that PyTorch knows the device by.
#pragma once

#include <c10/core/DeviceType.h>

namespace pumice::aten {

// `pumice launch` names it so before this library is loaded. Otherwise it is "vulkan".
inline bool is_named_cuda() { return c10::get_privateuse1_backend() == "cuda"; }

}  // namespace pumice::aten
