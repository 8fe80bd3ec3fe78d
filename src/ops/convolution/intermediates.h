// The memory of convolutions that keep wide intermediate results around a GEMM.
#pragma once

#include <algorithm>
#include <optional>

#include "gpu/base/arithmetic.h"
#include "ops/core/view.h"

namespace pumice::ops {

// What one such convolution may take. It works in chunks if it needs more.
inline int64_t max_intermediate_bytes(const Device& device) {
  constexpr int64_t kMemoryPerIntermediate = 32;
  const gpu::Capabilities& capabilities = device.capabilities();
  return std::min(
      {capabilities.memory_bytes / kMemoryPerIntermediate, capabilities.buffer_bytes, 1024 * kMiB});
}

// Empty if the memory is not to be had, since implicit GEMM can do without.
inline std::optional<Scratch> try_intermediate(Device& device, DType dtype, const Dims& sizes) {
  try {
    return Scratch(device, dtype, sizes);
  } catch (const OutOfMemory&) {
    return std::nullopt;
  }
}

// The length of the fewest equal chunks of at most `most` that cover `count`.
inline int64_t even_chunk(int64_t count, int64_t most) {
  return divide_up(count, divide_up(count, most));
}

}  // namespace pumice::ops
