#include "ops/reduction/distance/distance.h"

#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/reduction/reduce/reduction_table.h"

namespace pumice::ops {
namespace {

// Queues a thread for each first point and each of `innermost` items: second points in the forward
// pass, and coordinates in the backward pass.
void run(Launch& launch, const Distances& points, int64_t innermost, const View& out) {
  if (!is_float(out.dtype)) fail<Unsupported>("distances have no kernel for ", name_of(out.dtype));
  const Dims sizes{innermost, points.first.sizes[1], points.first.sizes[0]};
  launch.compute_in(out.dtype)
      .define("IS_TRIANGLE", points.pairs == Pairs::kTriangle)
      .read("first", points.first)
      .read("second", points.second)
      .write("dst", out)
      .set_indices("first_strides", points.first.strides)
      .set_indices("second_strides", points.second.strides)
      .set_divisors("sizes", sizes)
      .set_index("count", sizes.product())
      .set_index("second_points", points.second.sizes[1])
      .set_index("coordinates", points.first.sizes[2])
      .set_value("power", points.power)
      .arithmetic(points.first.count() * points.second.sizes[1] * 32)
      .run_threads(sizes.product());
}

// GLSL for the derivative of `distance` with respect to the `difference` in one coordinate, where
// neither is zero.
gpu::Name derivative_of(double power) {
  if (power == 2) return "math_divide(difference, distance)";
  if (power == 1) return "(isnan(difference) ? difference : sign(difference))";
  if (std::isinf(power)) {
    return "sign(difference) * T(ROUNDED(COMPUTE_DTYPE, abs(difference)) == distance)";
  }
  return "sign(difference) * math_pow(math_divide(abs(difference), distance), args.power - 1)";
}

}  // namespace

void distances(Device& device, const Distances& points, const View& out) {
  if (out.count() == 0) return;
  const Reduction& norm = norm_reduction(points.power);
  Launch launch(device, "ops/reduction/distance/distance.comp");
  launch.define("HAS_COUNT", 0)
      .define("HAS_M2", 0)
      .define_text("IDENTITY", norm.accumulator.identity)
      .define_text("UPDATE", norm.accumulator.update)
      .define_text("FINISH", norm.finish);
  run(launch, points, points.second.sizes[1], out);
}

void distances_backward(Device& device, const Distances& points, const View& result,
                        const View& gradient, const View& out) {
  if (points.power == 0 || result.count() == 0) return fill(device, out, 0);
  Launch launch(device, "ops/reduction/distance/distance_backward.comp");
  launch.define_text("DERIVATIVE", derivative_of(points.power))
      .read("result", result)
      .read("gradient", gradient);
  run(launch, points, points.first.sizes[2], out);
}

}  // namespace pumice::ops
