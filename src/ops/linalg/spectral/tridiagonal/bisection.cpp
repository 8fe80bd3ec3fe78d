#include "ops/linalg/spectral/tridiagonal/tridiagonal.h"

namespace pumice::ops::spectral {

void bisect(Device& device, const Tridiagonal& t, const View& values) {
  constexpr int64_t kThreads = 64;
  constexpr int64_t kOperationsPerPivot = 32;
  const int64_t n = t.diagonal().sizes[1];
  const int64_t bits = 8 * bytes_of(values.dtype);
  Launch(device, "ops/linalg/spectral/tridiagonal/bisect.comp")
      .threads(kThreads)
      .compute_in(values.dtype)
      .read("diagonal", t.diagonal())
      .read("off_diagonal", t.off_diagonal())
      .write("values", values)
      .set_int("n", n)
      .set_divisor("wanted", values.sizes[1])
      .set_index("count", values.count())
      .arithmetic(values.count() * bits * n * kOperationsPerPivot)
      .run_threads(values.count());
}

}  // namespace pumice::ops::spectral
