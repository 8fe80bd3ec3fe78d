#include "ops/random/require.h"

#include "ops/core/loop_nest.h"

namespace pumice::ops {

void require(Device& device, const View& values, gpu::Name condition, gpu::Name message) {
  if (values.count() == 0) return;
  const LoopNest nest({&values, 1});
  Launch(device, "ops/random/require.comp")
      .define_text("CONDITION", condition)
      .may_report(message)
      .read("src", values)
      .set_indices("strides", nest.strides(0))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count())
      .run_threads(nest.count());
}

}  // namespace pumice::ops
