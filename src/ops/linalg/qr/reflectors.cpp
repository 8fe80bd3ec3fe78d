#include "ops/linalg/qr/reflectors.h"

#include "ops/gemm/complex_matmul.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/triangular/triangular.h"
#include "ops/reduction/reduce/reduce.h"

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

// out = a^H b. A GEMM adds its terms in turn. Where they are alike, as a constant column's are,
// each rounds the same way, and the error grows with the rows. These sums are pairwise.
void sum_inner_products(Device& device, const View& a, const View& b, const View& out) {
  static const Reduction& sum = reduction("sum");
  const Tile tile{.team = 32, .rows = 8, .width = a.dtype == DType::kComplex128 ? 2 : 4};
  const int64_t runs = divide_up(rows_of(a), tile.team * tile.rows);
  const int64_t a_blocks = divide_up(columns_of(a), tile.width);
  const int64_t b_blocks = divide_up(columns_of(b), tile.width);
  const Scratch parts(device, a.dtype, {batches_of(a), columns_of(a), columns_of(b), runs});
  TeamLaunch launch(device, "ops/linalg/qr/inner_products.comp", a.dtype, tile);
  launch.read("a", a)
      .read("b", b)
      .write("parts", parts.view())
      .set_indices("a_strides", a.strides)
      .set_indices("b_strides", b.strides)
      .set_indices("parts_strides", parts.view().strides)
      .set_index("rows", rows_of(a))
      .set_index("a_columns", columns_of(a))
      .set_index("b_columns", columns_of(b))
      .set_divisor("a_blocks", a_blocks)
      .set_divisor("b_blocks", b_blocks);
  launch.run(batches_of(a), runs * a_blocks * b_blocks, 1);
  reduce(device, sum, a.dtype, parts.view(), DimSet().set(3), {out.unsqueezed(3)});
}

// The compact WY form is Q = I - V T V^H. With Y = V diag(tau)^H, T V^H is Y^H after a solve with
// the unit upper triangle of Y^H V, so T is never formed. The adjoint takes the lower triangle.
void apply_by_gemm(Device& device, const TileLimits& limits, const Reflectors& q, const View& c) {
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

  // GEMM's speed is worth its longer sums only for many reflectors and a large result.
  constexpr int64_t kMaxSmallResult = 4096;
  const auto project = [&](const View& matrix, const View& out) {
    if (count <= limits.elements() || count * columns_of(matrix) <= kMaxSmallResult) {
      return sum_inner_products(device, scaled.view(), matrix, out);
    }
    complex_matmul(device, scaled.view().transposed(1, 2), matrix, out, {.conjugate_a = true});
  };
  const ScratchMatrix products(device, c.dtype, {batches, count, columns_of(c)});
  project(c, products.view());
  if (count > 1) {
    const ScratchMatrix gram(device, c.dtype, {batches, count, count});
    project(v.view(), gram.view());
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
      apply_by_gemm(device, limits, part, target);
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
