#include "ops/linalg/spectral/householder/householder.h"

#include <array>

#include "ops/elementwise/elementwise.h"

namespace pumice::ops::spectral {
namespace {

// A workgroup's columns make one sector of memory when they are stored as a row.
int64_t columns_per_group(DType dtype) { return 32 / bytes_of(dtype); }

// Sets up a step on matrices of n x n for reflector.glsl. Without subgroups, a workgroup's sums are
// added serially, so it stays small.
void bind_step(Launch& launch, Device& device, DType dtype, int64_t n) {
  constexpr int64_t kFewThreads = 64;
  constexpr int64_t kMaxRowsForFewThreads = 128;
  if (n <= kMaxRowsForFewThreads || !device.has(gpu::Tier::kSubgroups)) {
    launch.threads(std::max(kFewThreads, device.capabilities().subgroup_size));
  }
  launch.allow_complex()
      .compute_in(dtype)
      .use_subgroups()
      .define("COLUMNS", columns_per_group(dtype))
      .set_int("n", n);
}

// Each step's product of its matrix and its reflector, which the next step needs.
class Products {
 public:
  Products(Device& device, DType dtype, int64_t batch, int64_t n)
      : both_(device, dtype, {2, batch, n}) {
    fill(device, both_.view(), 0);
  }

  void bind(Launch& launch, int64_t step) const {
    launch.read("last_product", both_.view().selected(0, step % 2))
        .write("product", both_.view().selected(0, 1 - step % 2));
  }

 private:
  Scratch both_;
};

}  // namespace

Reflectors::Reflectors(Device& device, DType dtype, int64_t batch, int64_t n)
    : columns_(device, dtype, {batch, n, n}), tau_(device, dtype, {batch, n}) {
  fill(device, columns_.view(), 0);
  fill(device, tau_.view(), 0);
}

int64_t padded_length(DType dtype, int64_t n) { return round_up(n, columns_per_group(dtype)); }

void tridiagonalize(Device& device, const View& columns, const Tridiagonal& t,
                    const Reflectors& q) {
  const int64_t batch = columns.sizes[0];
  const int64_t n = columns.sizes[1];
  const Products products(device, columns.dtype, batch, n);
  for (int64_t k = 0; k < n; ++k) {
    const int64_t groups =
        std::max<int64_t>(1, divide_up(n - k - 1, columns_per_group(columns.dtype)));
    Launch launch(device, "ops/linalg/spectral/householder/tridiagonalize.comp");
    bind_step(launch, device, columns.dtype, n);
    products.bind(launch, k);
    launch.update("a", columns)
        .update("reflectors", q.vectors())
        .update("tau", q.tau())
        .write("diagonal", t.diagonal())
        .write("off_diagonal", t.off_diagonal())
        .set_int("k", k)
        .set_divisor("groups", groups)
        .run_groups(batch * groups);
  }
}

void bidiagonalize(Device& device, const View& columns, const Tridiagonal& golub_kahan,
                   const Reflectors& sides) {
  const int64_t batch = columns.sizes[0];
  const int64_t n = columns.sizes[1];
  const int64_t width = columns_per_group(columns.dtype);
  const Products products(device, columns.dtype, batch, n);
  const Scratch adjoint(device, columns.dtype, columns.sizes);
  const std::array<View, 2> matrices = {columns, adjoint.view()};
  const auto side = [&](const View& both, int64_t i) { return both.narrowed(0, i * batch, batch); };
  fill(device, golub_kahan.diagonal(), 0);
  for (int64_t step = 0; step < 2 * n - 1; ++step) {
    const int64_t own = step % 2;
    const int64_t first_group = std::min(step / 2 + 1, n - 1) / width;
    const int64_t groups = divide_up(n, width) - first_group;
    Launch launch(device, "ops/linalg/spectral/householder/bidiagonalize.comp");
    bind_step(launch, device, columns.dtype, n);
    products.bind(launch, step);
    launch.read("a", matrices[own])
        .write("adjoint", matrices[1 - own])
        .read("last_reflectors", side(sides.vectors(), 1 - own))
        .write("reflectors", side(sides.vectors(), own))
        .write("tau", side(sides.tau(), own))
        .write("off_diagonal", golub_kahan.off_diagonal())
        .set_int("step", step)
        .set_int("skipped_groups", first_group)
        .set_index("stride", columns.strides[1])
        .set_divisor("groups", groups)
        .run_groups(batch * groups);
  }
}

}  // namespace pumice::ops::spectral
