// Lets the process see only some of the machine's devices.
#pragma once

#include <span>
#include <vector>

#include "gpu/device/capabilities.h"

namespace pumice::gpu {

// Given the usable devices, best first, returns the places of those to keep, in their new order.
// An Error that it throws says why there is none.
using DeviceFilter = std::vector<size_t> (*)(std::span<const DeviceInfo> usable);

// It is called when the devices are first listed, so it must be set before then.
void set_device_filter(DeviceFilter filter);

}  // namespace pumice::gpu
