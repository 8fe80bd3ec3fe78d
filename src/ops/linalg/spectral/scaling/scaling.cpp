#include "ops/linalg/spectral/scaling/scaling.h"

#include "ops/elementwise/elementwise.h"

namespace pumice::ops::spectral {

Scaling::Scaling(Device& device, const Input& a)
    : device_(device), a_(a), magnitudes_(device, DType::kInt32, {a.batch()}) {
  constexpr int64_t kElementsPerThread = 8;
  fill(device, magnitudes(), 0);
  Launch launch(device, "ops/linalg/spectral/scaling/find_magnitudes.comp");
  bind_input(launch, a);
  const int64_t elements = a.rows() * a.columns();
  const int64_t groups = divide_up(elements, launch.threads() * kElementsPerThread);
  launch.define("ELEMENTS_PER_THREAD", kElementsPerThread)
      .atomic("magnitudes", magnitudes())
      .set_index("elements", elements)
      .set_divisor("groups", groups)
      .set_divisor("extent", a.rows())
      .run_groups(a.batch() * groups);
}

void Scaling::normalize(const View& out, const View& info, float filler) const {
  Launch launch(device_, "ops/linalg/spectral/scaling/normalize.comp");
  bind_input(launch, a_);
  launch.read("magnitudes", magnitudes())
      .write("dst", out)
      .write("info", info)
      .set_indices("dst_strides", out.strides)
      .set_divisors("sizes", out.sizes.from(1))
      .set_index("count", out.count())
      .set_float("filler", filler)
      .run_threads(out.count());
}

void Scaling::restore(const View& values, const View& out, Values kind) const {
  Launch(device_, "ops/linalg/spectral/scaling/restore.comp")
      .compute_in(values.dtype)
      .read("magnitudes", magnitudes())
      .read("src", values)
      .write("dst", out)
      .set_indices("dst_strides", out.strides)
      .set_divisor("extent", out.sizes[1])
      .set_index("count", out.count())
      .set_int("negates", kind == Values::kNegatedSingular ? 1 : 0)
      .run_threads(out.count());
}

}  // namespace pumice::ops::spectral
