#include "ops/core/assertion/assertion.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops {

void assert_each(Device& device, const View& in, gpu::Name condition, gpu::Name message) {
  constexpr int64_t kSteps = 4;
  if (in.count() == 0) return;
  const LoopNest nest({&in, 1});
  Launch(device, "ops/core/assertion/assertion.comp")
      .define_text("CONDITION", condition)
      .define("STEPS", kSteps)
      .may_report(message)
      .read("src", in)
      .set_indices("strides", nest.strides(0))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count())
      .run_threads(divide_up(nest.count(), kSteps));
}

void store_whether_faultless(Device& device, const View& out) {
  Launch(device, "ops/core/assertion/faultless.comp")
      .threads(1)
      .may_report("")
      .write("dst", out)
      .run_groups(1);
}

}  // namespace pumice::ops
