// PyTorch's device numbers, and each thread's current device.
#pragma once

#include "gpu/device/device.h"

namespace pumice::aten {

int current_device_index();

// Throws for a device that does not exist.
void set_current_device_index(int index);

// Opens the device. An index of -1 means the current one.
gpu::Device& device_at(int index);

}  // namespace pumice::aten
