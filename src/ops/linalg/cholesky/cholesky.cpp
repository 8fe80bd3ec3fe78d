#include "ops/linalg/cholesky/cholesky.h"

#include "ops/data_movement/rearrange/rearrange.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/core/tile.h"
#include "ops/linalg/triangular/substitution.h"

namespace pumice::ops {
namespace {

using namespace linalg;

// The rows below the diagonal block are factored in place.
void factor_panel(Device& device, const TileLimits& limits, const View& panel, int64_t first,
                  const View& diagonal, const View& info) {
  const int64_t columns = columns_of(panel);
  const int64_t rows_below = rows_of(panel) - columns;
  Tile tile = limits.fit(columns, columns);
  if (rows_below > 0) tile.team = std::max<int64_t>(2 * tile.width, 64);
  TeamLaunch launch(device, "ops/linalg/cholesky/cholesky_panel.comp", panel.dtype, tile);
  launch.read("src", panel)
      .write("diagonal", diagonal)
      .update("info", info)
      .set_indices("src_strides", panel.strides)
      .set_indices("diagonal_strides", diagonal.strides)
      .set_index("info_stride", info.strides[0])
      .set_index("rows", rows_of(panel))
      .set_index("columns", columns)
      .set_index("first", first);
  if (rows_below > 0) launch.write("below", panel);
  launch.run(batches_of(panel), rows_below > 0 ? divide_up(rows_below, tile.team - tile.width) : 1,
             columns);
}

// Recursive, in place. Several workgroups read a panel's diagonal block, so its factor waits in
// scratch until the end. No update needs it.
class BlockedCholesky {
 public:
  BlockedCholesky(Device& device, const TileLimits& limits, const View& a, const View& info)
      : device_(device),
        limits_(limits),
        a_(a),
        info_(info),
        width_(limits.elements()),
        diagonals_(device, a.dtype, {batches_of(a), (rows_of(a) - 1) / width_, width_, width_}) {}

  void run() {
    factor(0, rows_of(a_));
    const View diagonals = diagonals_.view().transposed(2, 3);
    const Dims& strides = a_.strides;
    copy(device_, diagonals,
         {a_.data,
          a_.dtype,
          diagonals.sizes,
          {strides[0], width_ * (strides[1] + strides[2]), strides[1], strides[2]}});
    tril(device_, a_, 0, a_);
  }

 private:
  void factor(int64_t first, int64_t count) {
    const View panel = trailing(a_, first, first).narrowed(2, 0, count);
    if (count <= width_) {
      const View diagonal = rows_of(panel) == count
                                ? panel
                                : diagonals_.view().selected(1, first / width_).transposed(1, 2);
      return factor_panel(device_, limits_, panel, first, diagonal, info_);
    }
    const int64_t split = split_of(count);
    factor(first, split);
    const View left = trailing(panel, split, 0).narrowed(2, 0, split);
    subtract_product(device_, left, left.narrowed(1, 0, count - split).transposed(1, 2),
                     trailing(panel, split, split), false, true);
    factor(first + split, count - split);
  }

  Device& device_;
  TileLimits limits_;
  View a_;
  View info_;
  int64_t width_;
  Scratch diagonals_;
};

}  // namespace

void cholesky(Device& device, const View& a, bool is_upper, const View& factor, const View& info) {
  // The transpose of A is its conjugate, whose lower factor is the transpose of U.
  if (is_upper) return cholesky(device, a.transposed(1, 2), false, factor.transposed(1, 2), info);
  const TileLimits limits(device, a.dtype);
  const int64_t n = rows_of(a);
  expect(columns_of(a) == n, "only square matrices have a Cholesky factor");
  expect_shape(factor, a.dtype, a.sizes, "the factor");
  expect_shape(info, DType::kInt32, {batches_of(a)}, "info");
  if (a.count() == 0) return fill(device, info, 0);
  if (n <= limits.elements()) return factor_panel(device, limits, a, 0, factor, info);
  copy_unless_same(device, a, factor);
  BlockedCholesky(device, limits, factor, info).run();
}

void cholesky_solve(Device& device, const View& factor, bool is_upper, const std::optional<View>& b,
                    const View& x) {
  const Triangle given{factor, is_upper};
  const Triangle lower = is_upper ? given.adjoint() : given;
  substitute(device, {.lower = lower, .upper = lower.adjoint()}, b, x);
}

}  // namespace pumice::ops
