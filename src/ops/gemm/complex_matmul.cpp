// A row-major complex matrix is a real one with twice the columns. So A, as M x 2K, times B with
// each element expanded to a real 2 x 2 block, gives C as M x 2N. That takes four real products for
// a complex one. Gauss's three would lose the digits of a result's smaller part.
#include "ops/gemm/complex_matmul.h"

#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/matmul.h"
#include "ops/gemm/policy.h"

namespace pumice::ops {
namespace {

// The dimensions of every view here.
constexpr int kBatch = 0;
constexpr int kRow = 1;
constexpr int kColumn = 2;

View batched(const View& view) { return view.rank() == 2 ? view.unsqueezed(0) : view; }

bool has_dense_rows(const View& view) {
  return view.sizes[kColumn] <= 1 || view.strides[kColumn] == 1;
}

// The real matrices with the parts of each dense row side by side.
View interleaved(const View& view) {
  View parts = view.real_part();
  parts.sizes[kColumn] *= 2;
  parts.strides[kColumn] = 1;
  return parts;
}

// A matrix that all batches share is copied only once.
View distinct_batches(const View& view) {
  return view.strides[kBatch] == 0 ? view.narrowed(kBatch, 0, 1) : view;
}

View in_batches(const View& view, int64_t batches) {
  return view.broadcast_to({batches, view.sizes[kRow], view.sizes[kColumn]});
}

struct Problem {
  Problem transposed() const {
    const auto flip = [](const View& view) { return view.transposed(kRow, kColumn); };
    Problem other{flip(b), flip(a), flip(out), how};
    std::swap(other.how.conjugate_a, other.how.conjugate_b);
    if (how.bias) other.how.bias = flip(*how.bias);
    return other;
  }

  // Whether the real GEMM's epilogue can scale the product, add the bias and store the result.
  bool stores_directly() const {
    return has_dense_rows(out) && how.alpha.imaginary() == 0 &&
           (!how.bias || (has_dense_rows(*how.bias) && how.beta.imaginary() == 0));
  }

  // The elements that are read and written beyond what the GEMM itself moves.
  int64_t extra_traffic() const {
    return 4 * distinct_batches(b).count() +
           (has_dense_rows(a) ? 0 : 2 * distinct_batches(a).count()) +
           (stores_directly() ? 0 : 2 * out.count());
  }

  View a;
  View b;
  View out;
  ComplexGemm how;
};

// Returns the real 2K x 2N matrices, which lie in `scratch` in the same order as B does.
View expand(Device& device, const Problem& problem, std::optional<Scratch>& scratch) {
  const bool is_k_major = !has_dense_rows(problem.b) || problem.b.sizes[kColumn] == 1;
  const View b = distinct_batches(is_k_major ? problem.b.transposed(kRow, kColumn) : problem.b);
  const Dims sizes{b.sizes[kBatch], 2 * b.sizes[kRow], b.sizes[kColumn]};
  const View& pairs = scratch.emplace(device, b.dtype, sizes).view();
  View first_pairs = pairs.narrowed(kRow, 0, b.sizes[kRow]);
  first_pairs.strides[kRow] *= 2;
  if (b.count() > 0) {
    const LoopNest nest(std::array{first_pairs, b});
    Launch(device, "ops/gemm/operands/expand_complex.comp")
        .allow_complex()
        .compute_in(b.dtype)
        .read("src", b)
        .write("dst", pairs)
        .set_int("conjugates_a", problem.how.conjugate_a)
        .set_int("conjugates_b", problem.how.conjugate_b)
        .set_int("is_k_major", is_k_major)
        .set_index("pair_stride", pairs.strides[kRow])
        .set_indices("dst_strides", nest.strides(0))
        .set_indices("src_strides", nest.strides(1))
        .set_divisors("sizes", nest.sizes())
        .set_index("count", b.count())
        .run_threads(b.count());
  }
  const View real = in_batches(interleaved(pairs), problem.b.sizes[kBatch]);
  return is_k_major ? real.transposed(kRow, kColumn) : real;
}

void multiply(Device& device, const Problem& problem) {
  static const ElementwiseOp& scale = elementwise_op("mul");
  static const ElementwiseOp& scale_and_add = elementwise_op("sum_of_products");
  const auto& [a, b, out, how] = problem;
  std::optional<Scratch> copy_of_a;
  if (!has_dense_rows(a)) {
    const View distinct = distinct_batches(a);
    copy(device, distinct, copy_of_a.emplace(device, a.dtype, distinct.sizes).view());
  }
  const View left = interleaved(copy_of_a ? in_batches(copy_of_a->view(), a.sizes[kBatch]) : a);
  std::optional<Scratch> expanded_b;
  const View right = expand(device, problem, expanded_b);
  if (problem.stores_directly()) {
    std::optional<View> addend = how.bias;
    if (addend) addend = interleaved(*addend);
    return matmul(device, left, right, interleaved(out), {addend, how.alpha, how.beta});
  }
  const Scratch product(device, out.dtype, out.sizes);
  matmul(device, left, right, interleaved(product.view()));
  if (how.bias) {
    elementwise(device, scale_and_add, out.dtype, {product.view(), how.alpha, *how.bias, how.beta},
                out);
  } else if (how.alpha.real() != 1 || how.alpha.imaginary() != 0) {
    elementwise(device, scale, out.dtype, {product.view(), how.alpha}, out);
  } else {
    copy(device, product.view(), out);
  }
}

}  // namespace

void complex_matmul(Device& device, const View& a, const View& b, const View& out,
                    const ComplexGemm& how) {
  const GemmPolicyScope full_precision({.tunes = GemmPolicy::current().tunes});
  if (!is_complex(out.dtype)) return matmul(device, a, b, out, {how.bias, how.alpha, how.beta});
  expect(
      a.dtype == out.dtype && b.dtype == out.dtype && (!how.bias || how.bias->dtype == out.dtype),
      "a complex matmul's dtypes do not match");
  check_matmul_sizes(a.sizes, b.sizes, out.sizes);
  if (out.count() == 0) return;
  Problem problem{batched(a), batched(b), batched(out), how};
  if (how.beta.real() == 0 && how.beta.imaginary() == 0) problem.how.bias.reset();
  if (problem.how.bias) problem.how.bias = problem.how.bias->broadcast_to(problem.out.sizes);
  const Problem transposed = problem.transposed();
  multiply(device, transposed.extra_traffic() < problem.extra_traffic() ? transposed : problem);
}

}  // namespace pumice::ops
