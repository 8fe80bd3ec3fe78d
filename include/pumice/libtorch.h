// For LibTorch programs. Linking the pumice::torch library is what adds the "vulkan" device; these
// functions are extras.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace pumice::libtorch {

// The number of usable devices. Opens none, and gives 0 where there is no driver.
int device_count();

// Waits for the work queued on a device, and throws any error that it met.
void synchronize(int device = 0);

// How often each operator has run on the CPU for want of a kernel.
std::map<std::string, int64_t> fallbacks();

}  // namespace pumice::libtorch
