// A view that keeps its memory alive.
#pragma once

#include <memory>

#include "gpu/device/device.h"
#include "ops/core/view.h"

namespace pumice::graph {

struct OwnedView {
  std::shared_ptr<gpu::Buffer> buffer;
  ops::View view;
};

// The sizes and strides of `layout`, which is dense, in new memory.
inline OwnedView allocate_like(gpu::Device& device, const ops::View& layout) {
  const int64_t bytes = layout.count() * bytes_of(layout.dtype);
  OwnedView held{std::make_shared<gpu::Buffer>(device.memory().allocate(bytes)), layout};
  held.view.data = held.buffer->pointer();
  return held;
}

}  // namespace pumice::graph
