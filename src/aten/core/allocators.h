// PyTorch's allocators for device memory and for pinned host memory.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/StorageImpl.h>

namespace pumice::aten {

// Allocates on the current device.
c10::Allocator* device_allocator();

c10::Allocator* pinned_allocator();
bool is_pinned(const void* host);

// Keeps as many of the bytes as fit.
void resize_storage(c10::StorageImpl& storage, size_t bytes);

}  // namespace pumice::aten
