// Copies between the host and a device.
#pragma once

#include "gpu/device/device.h"

namespace pumice::gpu {

// With kIfPageable, a copy from or to pinned memory is only queued, and the caller must
// synchronize before touching that memory. Pageable memory is always done with on return.
enum class Wait : uint8_t { kAlways, kIfPageable };

void upload(Device& device, const void* from, Range to, Wait wait = Wait::kAlways);
void download(Device& device, Range from, void* to, Wait wait = Wait::kAlways);

}  // namespace pumice::gpu
