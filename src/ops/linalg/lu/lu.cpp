#include "ops/linalg/lu/lu.h"

#include "ops/data_movement/rearrange/rearrange.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/core/tile.h"
#include "ops/linalg/triangular/substitution.h"

namespace pumice::ops {
namespace {

using namespace linalg;

// One team solves for these in turn. More are worth a dispatch that spreads them out.
constexpr int64_t kMaxFusedSides = 64;

// lu_panel.comp, with whichever results are then asked for.
class PanelLaunch {
 public:
  PanelLaunch(Device& device, const TileLimits& limits, const View& a, bool pivots_rows = true,
              int64_t first = 0)
      : limits_(limits),
        tile_(limits.fit(rows_of(a), columns_of(a))),
        launch_(device, "ops/linalg/lu/lu_panel.comp", a.dtype, tile_),
        batches_(batches_of(a)),
        steps_(std::min(rows_of(a), columns_of(a))) {
    launch_.read("src", a)
        .set_indices("src_strides", a.strides)
        .set_index("rows", rows_of(a))
        .set_index("columns", columns_of(a))
        .set_index("first", first)
        .set_int("pivots_rows", pivots_rows);
  }

  PanelLaunch& factors(const LuFactors& factors) {
    launch_.write("dst", factors.lu)
        .write("pivots", factors.pivots)
        .set_indices("dst_strides", factors.lu.strides)
        .set_indices("pivots_strides", factors.pivots.strides);
    return *this;
  }

  PanelLaunch& info(const View& info) {
    launch_.update("info", info).set_index("info_stride", info.strides[0]);
    return *this;
  }

  PanelLaunch& solution(const std::optional<View>& b, const View& x) {
    const int64_t sides = limits_.right_hand_sides(tile_, columns_of(x));
    launch_.define("SIDES", sides)
        .write("x", x)
        .set_indices("x_strides", x.strides)
        .set_index("sides", columns_of(x));
    if (b) launch_.read("b", *b).set_indices("b_strides", b->strides);
    steps_ *= 1 + divide_up(columns_of(x), sides);
    return *this;
  }

  Launch& launch() { return launch_; }
  void run() { launch_.run(batches_, 1, steps_); }

 private:
  TileLimits limits_;
  Tile tile_;
  TeamLaunch launch_;
  int64_t batches_;
  int64_t steps_;
};

bool fits_one_tile(const TileLimits& limits, const View& a) {
  return a.count() > 0 && limits.holds(rows_of(a)) &&
         columns_of(a) <= limits.fit(rows_of(a), columns_of(a)).width;
}

// Recursive, in place. Each panel's exchanges go to all other columns at once.
class BlockedLu {
 public:
  BlockedLu(Device& device, const TileLimits& limits, bool pivots_rows, const LuFactors& factors,
            const View& info)
      : device_(device),
        limits_(limits),
        pivots_rows_(pivots_rows),
        a_(factors.lu),
        pivots_(factors.pivots),
        info_(info) {}

  void factor(int64_t first, int64_t count) {
    const View panel = trailing(a_, first, first).narrowed(2, 0, count);
    const int64_t rows = rows_of(panel);
    const bool fits = fits_one_tile(limits_, panel);
    if (fits || count == 1) {
      const int64_t steps = std::min(rows, count);
      const LuFactors factors{panel, pivots_.narrowed(1, first, steps)};
      if (fits) {
        PanelLaunch(device_, limits_, panel, pivots_rows_, first)
            .factors(factors)
            .info(info_)
            .run();
      } else {
        factor_tall_column(panel.selected(2, 0), factors.pivots, first);
      }
      if (pivots_rows_) swap_rows(first, steps, count);
      return;
    }
    const int64_t split = std::min(split_of(count), rows);
    factor(first, split);
    const View right = block(panel, 0, split, split, count - split);
    solve_triangular(device_, {.view = block(panel, 0, 0, split, split), .has_unit_diagonal = true},
                     right);
    if (split == rows) return;
    subtract_product(device_, block(panel, split, 0, rows - split, split), right,
                     trailing(panel, split, split));
    factor(first + split, count - split);
  }

 private:
  void factor_tall_column(const View& column, const View& pivots, int64_t first) {
    const auto [tile, chunks] = limits_.divide_column(rows_of(column));
    const Scratch rows(device_, DType::kUInt32, {batches_of(column), chunks});
    const Scratch values(device_, column.dtype, {batches_of(column), chunks});
    for (const bool is_second : {false, true}) {
      TeamLaunch launch(device_, "ops/linalg/lu/lu_column.comp", column.dtype, tile);
      launch.define("IS_SECOND_PASS", is_second)
          .set_indices("column_strides", column.strides)
          .set_index("rows", rows_of(column));
      if (is_second) {
        launch.update("column", column)
            .read("part_rows", rows.view())
            .read("part_values", values.view())
            .write("pivots", pivots)
            .update("info", info_)
            .set_indices("pivots_strides", pivots.strides)
            .set_index("info_stride", info_.strides[0])
            .set_index("first", first);
      } else {
        launch.read("column", column)
            .write("part_rows", rows.view())
            .write("part_values", values.view())
            .set_int("pivots_rows", pivots_rows_);
      }
      launch.run(batches_of(column), chunks, divide_up(rows_of(column), chunks * tile.team));
    }
  }

  void swap_rows(int64_t first, int64_t steps, int64_t panel_columns) {
    constexpr int64_t kMinTeam = 8;
    constexpr int64_t kColumns = 4;
    const Tile tile{.team = std::max(2 * power_of_two_from(steps), kMinTeam), .width = kColumns};
    TeamLaunch launch(device_, "ops/linalg/lu/swap_rows.comp", a_.dtype, tile);
    launch.update("a", a_)
        .read("pivots", pivots_)
        .set_indices("a_strides", a_.strides)
        .set_indices("pivots_strides", pivots_.strides)
        .set_index("columns", columns_of(a_))
        .set_index("panel_columns", panel_columns)
        .set_index("first", first)
        .set_index("steps", steps);
    launch.run(batches_of(a_), divide_up(columns_of(a_) - panel_columns, kColumns), 1);
  }

  Device& device_;
  TileLimits limits_;
  bool pivots_rows_;
  View a_;
  View pivots_;
  View info_;
};

void check_factors(const View& a, const LuFactors& factors) {
  expect_shape(factors.lu, a.dtype, a.sizes, "LU");
  expect_shape(factors.pivots, DType::kInt32, {batches_of(a), std::min(rows_of(a), columns_of(a))},
               "pivots");
}

void check_info(const View& a, const View& info) {
  expect_shape(info, DType::kInt32, {batches_of(a)}, "info");
}

void check_square(const View& a) {
  expect(rows_of(a) == columns_of(a), "the matrix is not square");
}

Factors triangles_of(const LuFactors& factors, LuForm form) {
  const Triangle lower{factors.lu, false, true, form.is_conjugated};
  const Triangle upper{factors.lu, true, false, form.is_conjugated};
  if (form.is_transposed) return {upper.transposed(), lower.transposed(), factors.pivots, true};
  return {lower, upper, factors.pivots};
}

void bind_determinant(Launch& launch, const Determinant& result) {
  launch.write("determinant", result.value)
      .set_index("determinant_stride", result.value.strides[0]);
  if (!result.log_modulus) return;
  launch.write("log_modulus", *result.log_modulus)
      .set_index("log_modulus_stride", result.log_modulus->strides[0]);
}

}  // namespace

void lu_factor(Device& device, const View& a, bool pivots_rows, const LuFactors& factors,
               const View& info) {
  const TileLimits limits(device, a.dtype);
  check_factors(a, factors);
  check_info(a, info);
  if (a.count() == 0) return fill(device, info, 0);
  if (fits_one_tile(limits, a)) {
    return PanelLaunch(device, limits, a, pivots_rows).factors(factors).info(info).run();
  }
  copy(device, a, factors.lu);
  BlockedLu(device, limits, pivots_rows, factors, info).factor(0, columns_of(a));
}

void lu_solve(Device& device, const LuFactors& factors, LuForm form, const View& b, const View& x) {
  substitute(device, triangles_of(factors, form), b, x);
}

void solve(Device& device, const View& a, const View& b, const View& x, const LuFactors& factors,
           const View& info) {
  const TileLimits limits(device, a.dtype);
  if (!fits_one_tile(limits, a) || x.count() == 0 || columns_of(x) > kMaxFusedSides) {
    lu_factor(device, a, true, factors, info);
    return lu_solve(device, factors, {}, b, x);
  }
  check_square(a);
  check_factors(a, factors);
  check_info(a, info);
  expect_shape(b, a.dtype, {batches_of(a), rows_of(a), columns_of(b)}, "the right-hand side");
  expect_shape(x, a.dtype, b.sizes, "the solution");
  PanelLaunch(device, limits, a).factors(factors).info(info).solution(b, x).run();
}

void invert(Device& device, const View& a, const View& inverse, const View& info) {
  const TileLimits limits(device, a.dtype);
  check_square(a);
  check_info(a, info);
  expect_shape(inverse, a.dtype, a.sizes, "the inverse");
  if (fits_one_tile(limits, a)) {
    return PanelLaunch(device, limits, a).info(info).solution(std::nullopt, inverse).run();
  }
  const ScratchMatrix lu(device, a.dtype, a.sizes);
  const Scratch pivots(device, DType::kInt32, {batches_of(a), rows_of(a)});
  const LuFactors factors{lu.view(), pivots.view()};
  lu_factor(device, a, true, factors, info);
  substitute(device, triangles_of(factors, {}), std::nullopt, inverse);
}

void determinant(Device& device, const View& a, const Determinant& result,
                 const LuFactors& factors) {
  const TileLimits limits(device, a.dtype);
  check_square(a);
  check_factors(a, factors);
  expect_shape(result.value, a.dtype, {batches_of(a)}, "the determinant");
  if (result.log_modulus) {
    expect_shape(*result.log_modulus, real_of(a.dtype), {batches_of(a)}, "the logarithm");
  }
  if (fits_one_tile(limits, a)) {
    PanelLaunch panel(device, limits, a);
    bind_determinant(panel.factors(factors).launch(), result);
    return panel.run();
  }
  const Scratch info(device, DType::kInt32, {batches_of(a)});
  lu_factor(device, a, true, factors, info.view());
  constexpr int64_t kTeam = 64;
  TeamLaunch launch(device, "ops/linalg/lu/determinant.comp", a.dtype, {.team = kTeam});
  launch.read("src", factors.lu)
      .read("pivots", factors.pivots)
      .set_indices("src_strides", factors.lu.strides)
      .set_indices("pivots_strides", factors.pivots.strides)
      .set_index("rows", rows_of(a));
  bind_determinant(launch, result);
  launch.run(batches_of(a), 1, divide_up(rows_of(a), kTeam));
}

void unpack_pivots(Device& device, const View& pivots, const View& permutation) {
  check_square(permutation);
  const int64_t steps = std::min(pivots.sizes[1], rows_of(permutation));
  expect_shape(pivots, DType::kInt32, {batches_of(permutation), steps}, "pivots");
  // A thread writes a row, and P^T has the layout that suits that.
  permute_rows(device, pivots, false, std::nullopt, permutation.transposed(1, 2));
}

void unpack_triangles(Device& device, const View& lu, const View& lower, const View& upper) {
  const int64_t steps = std::min(rows_of(lu), columns_of(lu));
  tril(device, lu.narrowed(2, 0, steps), 0, lower);
  fill(device, diagonal_of(lower), 1);
  triu(device, lu.narrowed(1, 0, steps), 0, upper);
}

}  // namespace pumice::ops
