#include "ops/linalg/matrix_exp/matrix_exp.h"

#include <vector>

#include "gpu/memory/transfer.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/complex_matmul.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/core/tile.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

using namespace linalg;
using enum ElementwiseOp::Flags;

// The polynomial is evaluated this many terms at a time, by the Paterson-Stockmeyer scheme.
constexpr int kGroup = 4;

// A matrix is halved until its norm is below 2. The first term left out is then below an ulp.
int degree_for(DType dtype) { return real_of(dtype) == DType::kFloat64 ? 23 : 15; }

constexpr ElementwiseOp kSquarings{"exp_squarings", 1,
                                   "a > 1 && !isinf(a) ? floor(math_log2(a)) : T(0)", kReal};
constexpr ElementwiseOp kHalved{"exp_halved", 3,
                                "isnan(c) || isinf(c) ? T(NAN) : math_scale(a, -int(b))", kReal};
constexpr ElementwiseOp kTerms{"exp_terms", 5, "a + b * d + c * e", kReal};
constexpr ElementwiseOp kShifted{"exp_shifted", 2, "a + b", kReal};
constexpr ElementwiseOp kSquaredIfDue{"exp_squared_if_due", 4, "c > d ? a : b", kReal};

double inverse_factorial(int n) { return n <= 1 ? 1 : inverse_factorial(n - 1) / n; }

// [batch, row, column, part], so that real arithmetic serves complex matrices too.
View parts_of(const View& matrix) {
  return is_complex(matrix.dtype) ? matrix.as_real() : matrix.unsqueezed(3);
}

class LargeExponential {
 public:
  LargeExponential(Device& device, DType dtype, const Dims& sizes)
      : device_(device),
        real_(real_of(dtype)),
        squarings_(device, DType::kInt32, {sizes[0], 1, 1, 1}) {
    for (int i = 0; i < kGroup + 2; ++i) matrices_.emplace_back(device, dtype, sizes);
    sum_ = matrices_[kGroup].view();
    next_ = matrices_[kGroup + 1].view();
  }

  void run(const View& a, const View& out) {
    halve(a);
    sum_series();
    square();
    copy(device_, sum_, out);
  }

 private:
  const View& power(int exponent) const { return matrices_[exponent - 1].view(); }

  void halve(const View& a) {
    const Scratch columns(device_, real_, {batches_of(a), 1, columns_of(a), 1});
    const Scratch norms(device_, real_, squarings_.view().sizes);
    reduce(device_, norm_reduction(1), real_, parts_of(a), DimSet().set(1).set(3), {columns.view()},
           1);
    reduce(device_, reduction("amax"), real_, columns.view(), DimSet().set(2), {norms.view()});
    elementwise(device_, kSquarings, real_, {norms.view()}, squarings_.view());
    elementwise(device_, kHalved, real_, {parts_of(a), squarings_.view(), norms.view()},
                parts_of(power(1)));
  }

  // Writes a group of terms, over the coefficient of A, and returns that coefficient.
  double write_terms(int first, const View& to) {
    const double unit = inverse_factorial(first + 1);
    const auto weight = [&](int term) { return Scalar(inverse_factorial(first + term) / unit); };
    elementwise(device_, kTerms, real_,
                {parts_of(power(1)), parts_of(power(2)), parts_of(power(3)), weight(2), weight(3)},
                parts_of(to));
    const View diagonal = diagonal_of(parts_of(to).selected(3, 0));
    elementwise(device_, kShifted, real_, {diagonal, weight(0)}, diagonal);
    return unit;
  }

  void sum_series() {
    for (int i = 2; i <= kGroup; ++i) complex_matmul(device_, power(i - 1), power(1), power(i));
    int first = degree_for(real_) + 1 - kGroup;
    double unit = write_terms(first, sum_);
    for (first -= kGroup; first >= 0; first -= kGroup) {
      const double next_unit = write_terms(first, next_);
      complex_matmul(device_, power(kGroup), sum_, next_,
                     {.bias = next_, .alpha = unit / next_unit});
      unit = next_unit;
      std::swap(sum_, next_);
    }
  }

  void square() {
    std::vector<int32_t> counts(squarings_.view().count());
    gpu::download(device_, gpu::Array(squarings_.view()).range, counts.data());
    const auto [fewest, most] = std::ranges::minmax(counts);
    for (int i = 0; i < most; ++i) {
      complex_matmul(device_, sum_, sum_, next_);
      if (i >= fewest) {
        elementwise(device_, kSquaredIfDue, real_,
                    {parts_of(next_), parts_of(sum_), squarings_.view(), Scalar(i)},
                    parts_of(next_));
      }
      std::swap(sum_, next_);
    }
  }

  Device& device_;
  DType real_;
  Scratch squarings_;
  std::vector<Scratch> matrices_;
  View sum_;
  View next_;
};

}  // namespace

void matrix_exp(Device& device, const View& a, const View& out) {
  const DType dtype = computed_as(a.dtype);
  expect(is_float(real_of(dtype)), "only floating-point and complex matrices have an exponential");
  const int64_t n = rows_of(a);
  expect(columns_of(a) == n, "only square matrices have an exponential");
  expect_shape(out, a.dtype, a.sizes, "the exponential");
  if (a.count() == 0) return;
  const int64_t width = power_of_two_from(std::max<int64_t>(n, 4));
  constexpr int64_t kMaxTeam = 256;
  if (width * width > std::min(kMaxTeam, device.capabilities().threads)) {
    return LargeExponential(device, dtype, a.sizes).run(a, out);
  }
  TeamLaunch launch(device, "ops/linalg/matrix_exp/matrix_exp.comp", dtype,
                    {.team = width * width, .width = width});
  launch.define("DEGREE", degree_for(dtype))
      .read("src", a)
      .write("dst", out)
      .set_indices("src_strides", a.strides)
      .set_indices("dst_strides", out.strides)
      .set_index("rows", n);
  launch.run(batches_of(a), 1, 2 * int64_t{degree_for(dtype)});
}

}  // namespace pumice::ops
