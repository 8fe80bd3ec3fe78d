#include "ops/linalg/triangular/substitution.h"

#include "ops/linalg/core/matrices.h"
#include "ops/linalg/core/tile.h"

namespace pumice::ops::linalg {
namespace {

constexpr gpu::Name kBadPivot = "pivots must be between 1 and {limit}, but one is {value}";

// See substitute.comp.
int64_t flags_of(const std::optional<Triangle>& triangle) {
  if (!triangle) return 0;
  return 1 + (triangle->has_unit_diagonal ? 2 : 0) + (triangle->is_conjugated ? 4 : 0);
}

Factors factors_of(const Triangle& a) {
  return a.is_upper ? Factors{.upper = a} : Factors{.lower = a};
}

void substitute_in_registers(Device& device, const TileLimits& limits, const Factors& factors,
                             const std::optional<View>& b, const View& x) {
  const View& lower = (factors.lower ? factors.lower : factors.upper)->view;
  const View& upper = factors.upper ? factors.upper->view : lower;
  const int64_t n = rows_of(x);
  const Tile tile = limits.fit(n, n);
  const int64_t sides = limits.right_hand_sides(tile, columns_of(x));
  TeamLaunch launch(device, "ops/linalg/triangular/substitute.comp", x.dtype, tile);
  launch.define("SIDES", sides)
      .read("src", lower)
      .write("x", x)
      .set_indices("src_strides", lower.strides)
      .set_indices("upper_strides", upper.strides)
      .set_indices("x_strides", x.strides)
      .set_index("rows", n)
      .set_index("columns", n)
      .set_index("sides", columns_of(x))
      .set_int("lower", flags_of(factors.lower))
      .set_int("upper", flags_of(factors.upper));
  if (b) launch.read("b", *b).set_indices("b_strides", b->strides);
  if (factors.pivots) {
    launch.read("pivots", *factors.pivots)
        .set_indices("pivots_strides", factors.pivots->strides)
        .set_int("permutes_result", factors.permutes_result)
        .may_report(kBadPivot);
  }
  launch.run(batches_of(x), divide_up(columns_of(x), sides), 2 * n);
}

void solve_recursively(Device& device, const TileLimits& limits, const Triangle& a, const View& x) {
  const int64_t n = rows_of(x);
  if (n <= limits.elements()) return substitute_in_registers(device, limits, factors_of(a), x, x);
  struct Part {
    int64_t start;
    int64_t size;
  };
  Part first{0, split_of(n)};
  Part second{first.size, n - first.size};
  if (a.is_upper) std::swap(first, second);
  const auto unknowns = [&](Part part) { return x.narrowed(1, part.start, part.size); };
  const auto solve = [&](Part part) {
    Triangle corner = a;
    corner.view = block(a.view, part.start, part.start, part.size, part.size);
    solve_recursively(device, limits, corner, unknowns(part));
  };
  solve(first);
  subtract_product(device, block(a.view, second.start, first.start, second.size, first.size),
                   unknowns(first), unknowns(second), a.is_conjugated);
  solve(second);
}

}  // namespace

void substitute(Device& device, const Factors& factors, const std::optional<View>& b,
                const View& x) {
  const TileLimits limits(device, x.dtype);
  const int64_t n = rows_of(x);
  expect_shape((factors.lower ? factors.lower : factors.upper)->view, x.dtype,
               {batches_of(x), n, n}, "the factor");
  if (b) expect_shape(*b, x.dtype, x.sizes, "the right-hand side");
  if (factors.pivots) expect_shape(*factors.pivots, DType::kInt32, {batches_of(x), n}, "pivots");
  if (x.count() == 0) return;
  if (n <= limits.elements()) return substitute_in_registers(device, limits, factors, b, x);

  std::optional<ScratchMatrix> unpermuted;
  if (factors.pivots && factors.permutes_result) unpermuted.emplace(device, x.dtype, x.sizes);
  const View& unknowns = unpermuted ? unpermuted->view() : x;
  if (factors.pivots && !unpermuted) {
    permute_rows(device, *factors.pivots, false, b, x);
  } else if (b) {
    copy_unless_same(device, *b, unknowns);
  } else {
    set_identity(device, unknowns);
  }
  if (factors.lower) solve_recursively(device, limits, *factors.lower, unknowns);
  if (factors.upper) solve_recursively(device, limits, *factors.upper, unknowns);
  if (unpermuted) permute_rows(device, *factors.pivots, true, unknowns, x);
}

void permute_rows(Device& device, const View& pivots, bool undoes, const std::optional<View>& from,
                  const View& to) {
  constexpr int64_t kColumns = 64;
  // Only a permutation matrix may be of integers, and it holds nothing but 0 and 1.
  const DType dtype = is_float(real_of(to.dtype)) ? to.dtype : DType::kFloat32;
  TeamLaunch launch(device, "ops/linalg/triangular/permute_rows.comp", dtype, {.team = 1});
  launch.define("COLUMNS", kColumns)
      .read("pivots", pivots)
      .write("dst", to)
      .set_indices("pivots_strides", pivots.strides)
      .set_indices("dst_strides", to.strides)
      .set_index("rows", rows_of(to))
      .set_divisor("row_count", rows_of(to))
      .set_index("columns", columns_of(to))
      .set_index("steps", pivots.sizes[1])
      .set_int("undoes", undoes)
      .may_report(kBadPivot);
  if (from) launch.read("src", *from).set_indices("src_strides", from->strides);
  launch.run(batches_of(to), rows_of(to) * divide_up(columns_of(to), kColumns), pivots.sizes[1]);
}

}  // namespace pumice::ops::linalg

namespace pumice::ops {

void solve_triangular(Device& device, const Triangle& a, const View& b, const View& x) {
  linalg::substitute(device, linalg::factors_of(a), b, x);
}

}  // namespace pumice::ops
