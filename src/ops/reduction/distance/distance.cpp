#include "ops/reduction/distance/distance.h"

#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/reduction/reduce/reduction_table.h"

namespace pumice::ops {
namespace {

// `innermost` is what neighbouring threads count, for each of the first points.
void run(Launch& launch, const Distances& of, int64_t innermost, const View& out) {
  if (!is_float(out.dtype)) fail<Unsupported>("distances have no kernel for ", name_of(out.dtype));
  const Dims sizes{innermost, of.first.sizes[1], of.first.sizes[0]};
  launch.compute_in(out.dtype)
      .define("IS_TRIANGLE", of.pairs == Pairs::kTriangle)
      .read("first", of.first)
      .read("second", of.second)
      .write("dst", out)
      .set_indices("first_strides", of.first.strides)
      .set_indices("second_strides", of.second.strides)
      .set_divisors("sizes", sizes)
      .set_index("count", sizes.product())
      .set_index("second_points", of.second.sizes[1])
      .set_index("coordinates", of.first.sizes[2])
      .set_value("power", of.power)
      .arithmetic(of.first.count() * of.second.sizes[1] * 32)
      .run_threads(sizes.product());
}

// The derivative of a `distance` by the `gap` in one coordinate, where neither is zero.
gpu::Name slope_of(double power) {
  if (power == 2) return "math_divide(gap, distance)";
  if (power == 1) return "(isnan(gap) ? gap : sign(gap))";
  if (std::isinf(power)) return "sign(gap) * T(ROUNDED(COMPUTE_DTYPE, abs(gap)) == distance)";
  return "sign(gap) * math_pow(math_divide(abs(gap), distance), args.power - 1)";
}

}  // namespace

void distances(Device& device, const Distances& of, const View& out) {
  if (out.count() == 0) return;
  const Reduction& norm = norm_reduction(of.power);
  Launch launch(device, "ops/reduction/distance/distance.comp");
  launch.define("HAS_TALLY", 0)
      .define("HAS_SPREAD", 0)
      .define_text("IDENTITY", norm.accumulator.identity)
      .define_text("ENTER", norm.accumulator.enter)
      .define_text("FINISH", norm.finish);
  run(launch, of, of.second.sizes[1], out);
}

void distances_backward(Device& device, const Distances& of, const View& result,
                        const View& gradient, const View& out) {
  if (of.power == 0 || result.count() == 0) return fill(device, out, 0);
  Launch launch(device, "ops/reduction/distance/distance_backward.comp");
  launch.define_text("SLOPE", slope_of(of.power)).read("result", result).read("gradient", gradient);
  run(launch, of, of.first.sizes[2], out);
}

}  // namespace pumice::ops
