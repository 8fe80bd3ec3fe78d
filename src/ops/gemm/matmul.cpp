#include "ops/gemm/matmul.h"

#include "ops/core/view_transforms.h"
#include "ops/gemm/policy.h"

namespace pumice::ops {
namespace {

View batched(const View& view) { return view.rank() == 2 ? view.unsqueezed(0) : view; }

// Batches that share B become one GEMM with a larger M, if A's strides allow it.
void fold_batches_into_m(Gemm& gemm) {
  Output& out = gemm.out;
  if (out.batches() == 1 || gemm.b.view.strides[0] != 0) return;
  const int outer = gemm.a.view.strides[0] < gemm.a.view.strides[1] ? 1 : 0;
  const auto as_one_batch = [&](const View& view) {
    return view.transposed(0, outer).unsqueezed(0);
  };
  const auto joined = [&](const View& view) { return folded(as_one_batch(view), 1, 2); };
  if (joined(gemm.a.view).rank() != 3) return;
  gemm.a.view = joined(gemm.a.view);
  gemm.b.view = gemm.b.view.narrowed(0, 0, 1);

  std::optional<View>& addend = out.epilogue.addend;
  const bool is_matrix = joined(out.view).rank() == 3 && (!addend || joined(*addend).rank() == 3);
  out.view = is_matrix ? joined(out.view) : as_one_batch(out.view);
  out.row_rank = out.view.rank() - 2;
  if (addend) addend = is_matrix ? joined(*addend) : as_one_batch(*addend);
}

}  // namespace

void check_matmul_sizes(const Dims& a, const Dims& b, const Dims& out) {
  const int rank = out.size();
  expect((rank == 2 || rank == 3) && a.size() == rank && b.size() == rank &&
             a.back() == b[rank - 2] && out[rank - 2] == a[rank - 2] && out.back() == b.back() &&
             (rank == 2 || (a[0] == out[0] && b[0] == out[0])),
         "matmul's sizes do not match");
}

void matmul(Device& device, const View& a, const View& b, const View& out,
            const Epilogue& epilogue) {
  check_matmul_sizes(a.sizes, b.sizes, out.sizes);
  Gemm gemm{.a = {batched(a)},
            .b = {batched(b).transposed(1, 2)},
            .k = a.sizes.back(),
            .out = {batched(out), {.alpha = epilogue.alpha, .beta = epilogue.beta}}};
  if (epilogue.addend && epilogue.beta.real() != 0) {
    gemm.out.epilogue.addend = epilogue.addend->broadcast_to(gemm.out.view.sizes);
  }
  // The epilogue stores along N, so a column-major output is computed as its transpose.
  if (gemm.out.view.strides[1] < gemm.out.view.strides[2]) {
    std::swap(gemm.a, gemm.b);
    gemm.out = gemm.out.transposed();
  }
  if (out.count() > 0) fold_batches_into_m(gemm);
  const GemmPolicy& policy = GemmPolicy::current();
  gemm.allows_bf16x3 = a.dtype == DType::kFloat32 && policy.allows_bf16x3;
  gemm.allows_float16_sums = a.dtype == DType::kFloat16 && policy.allows_float16_sums;
  run_gemm(device, gemm);
}

}  // namespace pumice::ops
