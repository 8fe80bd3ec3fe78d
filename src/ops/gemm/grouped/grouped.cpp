#include "ops/gemm/grouped/grouped.h"

#include "ops/elementwise/elementwise.h"
#include "ops/factories/sequence.h"
#include "ops/gemm/grouped/grouped_gemv.h"
#include "ops/gemm/matmul.h"
#include "ops/gemm/policy.h"
#include "ops/gemm/tuning/autotuner.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"
#include "ops/reduction/histogram/histogram.h"
#include "ops/reduction/scan/scan.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::ops {
namespace {

using enum Grouping::Kind;

// With more rows than this for each matrix, reading it again for each costs more than sorting them.
constexpr int64_t kMaxUnsortedRows = 4;

void check_dtypes(const View& a, const View& b, const View& out) {
  if (a.dtype != b.dtype || a.dtype != out.dtype || !is_float(a.dtype) ||
      computed_as(a.dtype) != DType::kFloat32) {
    fail("a grouped matmul needs operands that are both float32, float16 or bfloat16, not ",
         name_of(a.dtype), " and ", name_of(b.dtype));
  }
}

View repeated(const View& matrix, int64_t batches) {
  return matrix.unsqueezed(0).broadcast_to({batches, matrix.sizes[0], matrix.sizes[1]});
}

// All three views have a batch. B is K x N.
void multiply(Device& device, const View& a, const View& b, const Grouping& grouping,
              const View& out) {
  if (out.count() == 0) return;
  if (b.count() == 0) return fill(device, out, 0);
  Gemm gemm{.a = {a}, .b = {b.transposed(1, 2)}, .k = a.sizes[2], .out = {out}};
  const GemmPolicy& policy = GemmPolicy::current();
  gemm.allows_bf16x3 = a.dtype == DType::kFloat32 && policy.allows_bf16x3;
  gemm.allows_float16_sums = a.dtype == DType::kFloat16 && policy.allows_float16_sums;
  run_grouped(device, gemm, grouping);
}

// Sorts single rows by their matrices, so that those of one matrix can share tiles.
void run_sorted(Device& device, Gemm gemm, const View& indices) {
  const View rows = gemm.a.view.selected(1, 0);
  const View out = gemm.out.view.selected(1, 0);
  const int64_t matrices = gemm.b.view.sizes[0];
  const Scratch numbers(device, DType::kInt32, {matrices});
  const Scratch checked(device, DType::kInt32, indices.sizes);
  arange(device, 0, 1, numbers.view());
  Selection chosen = Selection::of_slices({matrices}, {{indices, 0}});
  chosen.wraps = true;
  gather(device, numbers.view(), chosen, checked.view());

  const Scratch sorted(device, DType::kInt32, indices.sizes);
  const Scratch order(device, DType::kInt64, indices.sizes);
  const Scratch counts(device, DType::kInt32, {matrices});
  const Scratch offsets(device, DType::kInt32, {matrices});
  sort(device, checked.view(), 0, Direction::kAscending, sorted.view(), order.view());
  histogram(device, checked.view(), 0, static_cast<double>(matrices), counts.view());
  scan(device, kCumsum, counts.view(), 0, offsets.view());

  const Scratch sorted_rows(device, rows.dtype, rows.sizes);
  const Scratch products(device, out.dtype, out.sizes);
  gather(device, rows, Selection::of_slices(rows.sizes, {{order.view(), 0}}), sorted_rows.view());
  gemm.a.view = sorted_rows.view().unsqueezed(0);
  gemm.out.view = products.view().unsqueezed(0);
  run_grouped(device, gemm, {kOffsetsAlongM, offsets.view()});
  scatter(device, out, Selection::of_slices(out.sizes, {{order.view(), 0}}), products.view());
}

}  // namespace

bool is_index_vector(const View& view) {
  return view.rank() == 1 && (view.dtype == DType::kInt32 || view.dtype == DType::kInt64);
}

void run_grouped(Device& device, Gemm gemm, const Grouping& grouping) {
  if (grouping.kind == kIndicesOfB && gemm.out.m() == 1 &&
      grouping.values.count() > kMaxUnsortedRows * gemm.b.view.sizes[0]) {
    return run_sorted(device, gemm, grouping.values);
  }
  gemm.grouping = grouping;
  if (grouping.kind == kOffsetsAlongM) gemm.a.ragged_dim = 1;
  if (grouping.kind == kOffsetsAlongK) gemm.a.ragged_dim = gemm.b.ragged_dim = 2;
  if (prefers_grouped_gemv(device.capabilities(), gemm)) return run_grouped_gemv(device, gemm);
  launch_gemm(device, gemm, find_gemm_config(device, gemm));
}

Dims grouped_matmul_sizes(const View& a, const View& b, const std::optional<View>& offsets) {
  for (const int rank : {a.rank(), b.rank()}) {
    if (rank != 2 && rank != 3) fail("a grouped matmul takes 2 or 3 dimensions, not ", rank);
  }
  if (const int64_t k = b.sizes[b.rank() - 2]; a.sizes.back() != k) {
    fail("a grouped matmul's contraction dimensions differ: ", a.sizes.back(), " and ", k);
  }
  expect(offsets.has_value() == (a.rank() == 2 || b.rank() == 2),
         "a grouped matmul takes offsets if, and only if, an operand has 2 dimensions");
  expect(!offsets || is_index_vector(*offsets),
         "a grouped matmul's offsets must be integers, in 1 dimension");
  const int64_t groups = offsets.value_or(a).sizes[0];
  for (const View* operand : {&a, &b}) {
    if (operand->rank() == 3 && operand->sizes[0] != groups) {
      fail("a grouped matmul has ", groups, " groups, but ", operand->sizes[0], " matrices");
    }
  }
  Dims sizes{a.sizes[a.rank() - 2], b.sizes.back()};
  if (a.rank() == b.rank()) sizes.insert(0, groups);
  return sizes;
}

void grouped_matmul(Device& device, const View& a, const View& b,
                    const std::optional<View>& offsets, const View& out) {
  expect(out.sizes == grouped_matmul_sizes(a, b, offsets),
         "a grouped matmul's result does not fit");
  check_dtypes(a, b, out);
  if (!offsets) return matmul(device, a, b, out);
  if (b.rank() == 3) {
    return multiply(device, a.unsqueezed(0), b, {kOffsetsAlongM, *offsets}, out.unsqueezed(0));
  }
  if (a.rank() == 3) {
    return grouped_matmul(device, b.transposed(0, 1), a.transposed(1, 2), offsets,
                          out.transposed(0, 1));
  }
  const int64_t groups = offsets->count();
  multiply(device, repeated(a, groups), repeated(b, groups), {kOffsetsAlongK, *offsets}, out);
}

void gathered_matmul(Device& device, const View& a, const View& b, const View& indices,
                     const View& out) {
  expect(is_index_vector(indices) && a.rank() == 3 && b.rank() == 3 &&
             a.sizes[0] == indices.count() && a.sizes[2] == b.sizes[1] &&
             out.sizes == Dims{a.sizes[0], a.sizes[1], b.sizes[2]},
         "a gathered matmul's sizes do not match");
  expect(b.sizes[0] > 0 || indices.count() == 0, "there is no matrix for an index to choose");
  check_dtypes(a, b, out);
  multiply(device, a, b, {kIndicesOfB, indices}, out);
}

}  // namespace pumice::ops
