#include "ops/concatenate/concatenate.h"

#include "ops/elementwise/elementwise.h"

namespace pumice::ops {

void concatenate(Device& device, std::span<const View> parts, int dim, const View& out) {
  int64_t start = 0;
  for (const View& part : parts) {
    copy(device, part, out.narrowed(dim, start, part.sizes[dim]));
    start += part.sizes[dim];
  }
}

}  // namespace pumice::ops
