#include "ops/linalg/qr/reflectors.h"

#include "ops/gemm/complex_matmul.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/triangular/triangular.h"

namespace pumice::ops::linalg {
namespace {

bool suits_registers(const TileLimits& limits, const Reflectors& q) {
  return q.count() > 0 && q.count() <= limits.elements() && limits.holds(rows_of(q.factors));
}

void bind_reflectors(Launch& launch, const Reflectors& q) {
  launch.read("factors", q.factors)
      .read("tau", q.tau)
      .set_indices("factors_strides", q.factors.strides)
      .set_indices("tau_strides", q.tau.strides)
      .set_int("is_adjoint", q.is_adjoint)
      .set_int("is_conjugated", q.is_conjugated);
}

void apply_in_registers(Device& device, const TileLimits& limits, const Reflectors& q,
                        const View& c, bool starts_as_identity) {
  // Narrow tiles make more teams, and leave registers for the sums and the next reflector.
  constexpr int64_t kMaxWidth = 16;
  const int64_t own_rows = limits.fit(rows_of(c), 1).rows;
  const Tile tile = limits.fit(rows_of(c), columns_of(c),
                               std::min(kMaxWidth, limits.elements() / (2 * own_rows)));
  TeamLaunch launch(device, "ops/linalg/qr/apply_reflectors.comp", c.dtype, tile);
  bind_reflectors(launch, q);
  launch.update("src", c)
      .set_indices("src_strides", c.strides)
      .set_index("rows", rows_of(c))
      .set_index("columns", columns_of(c))
      .set_index("steps", q.count())
      .set_int("starts_as_identity", starts_as_identity);
  launch.run(batches_of(c), divide_up(columns_of(c), tile.width), 2 * q.count());
}

// The compact WY form is Q = I - V T V^H. With Y = V diag(tau)^H, T V^H is Y^H after a solve with
// the unit upper triangle of Y^H V, so T is never formed. The adjoint takes the lower triangle.
void apply_by_gemm(Device& device, const Reflectors& q, const View& c) {
  const int64_t batches = batches_of(c);
  const int64_t count = q.count();
  const ScratchMatrix v(device, c.dtype, {batches, rows_of(c), count});
  const ScratchMatrix scaled(device, c.dtype, v.view().sizes);
  TeamLaunch launch(device, "ops/linalg/qr/unpack_reflectors.comp", c.dtype, {.team = 1});
  bind_reflectors(launch, q);
  launch.write("v", v.view())
      .write("scaled", scaled.view())
      .set_indices("v_strides", v.view().strides)
      .set_divisor("rows", rows_of(c));
  launch.run(batches, rows_of(c) * count, 1);

  const View y = scaled.view().transposed(1, 2);
  const ScratchMatrix products(device, c.dtype, {batches, count, columns_of(c)});
  complex_matmul(device, y, c, products.view(), {.conjugate_a = true});
  if (count > 1) {
    const ScratchMatrix gram(device, c.dtype, {batches, count, count});
    complex_matmul(device, y, v.view(), gram.view(), {.conjugate_a = true});
    solve_triangular(device, {gram.view(), !q.is_adjoint, true}, products.view());
  }
  subtract_product(device, v.view(), products.view(), c);
}

// A block changes only the rows from its first on. Of an identity, the same goes for the columns.
void apply_blocks(Device& device, const TileLimits& limits, const Reflectors& q, const View& c,
                  bool starts_as_identity) {
  const int64_t size = block_size(limits);
  const int64_t blocks = divide_up(q.count(), size);
  for (int64_t i = 0; i < blocks; ++i) {
    const int64_t first = (q.is_adjoint ? i : blocks - 1 - i) * size;
    const int64_t count = std::min(size, q.count() - first);
    const Reflectors part{trailing(q.factors, first, first).narrowed(2, 0, count),
                          q.tau.narrowed(1, first, count), q.is_adjoint, q.is_conjugated};
    const View target = trailing(c, first, starts_as_identity ? first : 0);
    if (suits_registers(limits, part)) {
      apply_in_registers(device, limits, part, target, false);
    } else {
      apply_by_gemm(device, part, target);
    }
  }
}

}  // namespace

void apply_reflectors(Device& device, const TileLimits& limits, const Reflectors& q,
                      const View& c) {
  if (c.count() > 0) apply_blocks(device, limits, q, c, false);
}

void expand_reflectors(Device& device, const TileLimits& limits, const Reflectors& q,
                       const View& c) {
  if (c.count() == 0) return;
  if (suits_registers(limits, q)) return apply_in_registers(device, limits, q, c, true);
  set_identity(device, c);
  apply_blocks(device, limits, q, c, true);
}

}  // namespace pumice::ops::linalg
