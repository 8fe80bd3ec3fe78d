#include "ops/linalg/qr/qr.h"

#include "ops/data_movement/rearrange/rearrange.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/qr/reflectors.h"

namespace pumice::ops {
namespace {

using namespace linalg;

std::optional<Tile> find_tile(const TileLimits& limits, int64_t rows, int64_t columns) {
  if (!limits.holds(rows)) return std::nullopt;
  // A thread also holds a sum for each column.
  const bool has_one_row = limits.fit(rows, 1).rows == 1;
  const int64_t max_width = std::max<int64_t>(limits.elements() / (has_one_row ? 2 : 4), 4);
  const Tile tile = limits.fit(rows, columns, max_width);
  return columns <= tile.width ? std::optional(tile) : std::nullopt;
}

// See qr_panel.comp.
struct PanelResults {
  View dst;
  std::optional<View> tau = {};
  std::optional<View> q = {};
};

void factor_panel(Device& device, const Tile& tile, const View& a, const PanelResults& results) {
  const auto& [dst, tau, q] = results;
  TeamLaunch launch(device, "ops/linalg/qr/qr_panel.comp", a.dtype, tile);
  launch.read("src", a)
      .write("dst", dst)
      .set_indices("src_strides", a.strides)
      .set_indices("dst_strides", dst.strides)
      .set_index("rows", rows_of(a))
      .set_index("columns", columns_of(a))
      .set_index("dst_rows", rows_of(dst));
  if (tau) launch.write("tau", *tau).set_indices("tau_strides", tau->strides);
  if (q) {
    launch.write("q", *q)
        .set_indices("q_strides", q->strides)
        .set_index("q_columns", columns_of(*q));
  }
  launch.run(batches_of(a), 1, (q ? 4 : 2) * std::min(rows_of(a), columns_of(a)));
}

void factor_tall_column(Device& device, const TileLimits& limits, const View& column,
                        const View& tau) {
  const auto [tile, chunks] = limits.divide_column(rows_of(column));
  const Scratch parts(device, column.dtype, {batches_of(column), chunks, 3});
  for (const bool is_second : {false, true}) {
    TeamLaunch launch(device, "ops/linalg/qr/qr_column.comp", column.dtype, tile);
    launch.define("IS_SECOND_PASS", is_second)
        .set_indices("column_strides", column.strides)
        .set_index("rows", rows_of(column));
    if (is_second) {
      launch.update("column", column)
          .read("parts", parts.view())
          .write("tau", tau)
          .set_indices("tau_strides", tau.strides);
    } else {
      launch.read("column", column).write("parts", parts.view());
    }
    launch.run(batches_of(column), chunks, divide_up(rows_of(column), chunks * tile.team));
  }
}

// A block of columns at a time, each of which is factored recursively.
void factor_in_place(Device& device, const TileLimits& limits, View a, View tau) {
  while (rows_of(a) > 0) {
    if (const std::optional<Tile> tile = find_tile(limits, rows_of(a), columns_of(a))) {
      return factor_panel(device, *tile, a, {a, tau});
    }
    if (columns_of(a) == 1) return factor_tall_column(device, limits, a.selected(2, 0), tau);
    const int64_t count = std::min({split_of(columns_of(a)), block_size(limits), rows_of(a)});
    const Reflectors left{a.narrowed(2, 0, count), tau.narrowed(1, 0, count), true};
    factor_in_place(device, limits, left.factors, left.tau);
    apply_reflectors(device, limits, left, trailing(a, 0, count));
    a = trailing(a, count, count);
    tau = tau.narrowed(1, count, tau.sizes[1] - count);
  }
}

// Drops any columns beyond the reflectors.
Reflectors reflectors_for(const View& factors, const View& tau, const View& c) {
  const int64_t count = tau.sizes[1];
  expect(count <= std::min(rows_of(factors), columns_of(factors)),
         "tau has more elements than the matrix has reflectors");
  expect_shape(tau, c.dtype, {batches_of(c), count}, "tau");
  expect_shape(factors, c.dtype, {batches_of(c), rows_of(c), columns_of(factors)},
               "the reflectors");
  return {factors.narrowed(2, 0, count), tau};
}

}  // namespace

void geqrf(Device& device, const View& a, const View& factors, const View& tau) {
  const TileLimits limits(device, a.dtype);
  expect_shape(factors, a.dtype, a.sizes, "the factors");
  expect_shape(tau, a.dtype, {batches_of(a), std::min(rows_of(a), columns_of(a))}, "tau");
  if (a.count() == 0) return;
  if (const std::optional<Tile> tile = find_tile(limits, rows_of(a), columns_of(a))) {
    return factor_panel(device, *tile, a, {factors, tau});
  }
  copy_unless_same(device, a, factors);
  factor_in_place(device, limits, factors, tau);
}

void orgqr(Device& device, const View& factors, const View& tau, const View& q) {
  expect(tau.sizes[1] <= columns_of(q), "Q has fewer columns than there are reflectors");
  expand_reflectors(device, TileLimits(device, q.dtype), reflectors_for(factors, tau, q), q);
}

void ormqr(Device& device, const View& factors, const View& tau, Reflection how, const View& c) {
  // (C Q)^T is the conjugate of Q^H, times C^T.
  const View target = how.is_on_left ? c : c.transposed(1, 2);
  Reflectors q = reflectors_for(factors, tau, target);
  q.is_adjoint = how.is_adjoint == how.is_on_left;
  q.is_conjugated = !how.is_on_left;
  apply_reflectors(device, TileLimits(device, c.dtype), q, target);
}

void qr(Device& device, const View& a, const std::optional<View>& q, const View& r) {
  const TileLimits limits(device, a.dtype);
  const int64_t steps = std::min(rows_of(a), columns_of(a));
  const int64_t inner = rows_of(r) == steps ? steps : rows_of(a);
  expect_shape(r, a.dtype, {batches_of(a), inner, columns_of(a)}, "R");
  if (q) expect_shape(*q, a.dtype, {batches_of(a), rows_of(a), inner}, "Q");
  if (a.count() > 0) {
    if (const auto tile = find_tile(limits, rows_of(a), std::max(columns_of(a), inner))) {
      return factor_panel(device, *tile, a, {.dst = r, .q = q});
    }
  }
  std::optional<ScratchMatrix> packed;
  if (r.sizes != a.sizes) packed.emplace(device, a.dtype, a.sizes);
  const View& factors = packed ? packed->view() : r;
  const Scratch tau(device, a.dtype, {batches_of(a), steps});
  geqrf(device, a, factors, tau.view());
  if (q) orgqr(device, factors, tau.view(), *q);
  triu(device, factors.narrowed(1, 0, inner), 0, r);
}

}  // namespace pumice::ops
