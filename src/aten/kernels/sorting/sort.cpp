// sort and topk, and the statistics that are read from sorted rows.
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ne.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/sort_meta.h>
#include <ATen/ops/topk_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::aten {
namespace {

using Pair = std::tuple<Tensor, Tensor>;
using Outputs = std::tuple<Tensor&, Tensor&>;

void sort_into(const Tensor& self, int64_t dim, bool descending, const Tensor& values,
               const Tensor& indices) {
  const bool is_overwritten = self.is_alias_of(values) || self.is_alias_of(indices);
  const Tensor input = is_overwritten ? self.clone() : self;
  // A leading dimension gives a 0-dim tensor a row.
  const auto rows_of = [](const Tensor& tensor) { return view_of(tensor).unsqueezed(0); };
  const int64_t along = self.dim() == 0 ? 0 : 1 + at::maybe_wrap_dim(dim, self.dim());
  ops::sort(gpu_of(self), rows_of(input), static_cast<int>(along),
            descending ? ops::Direction::kDescending : ops::Direction::kAscending, rows_of(values),
            rows_of(indices));
}

void sort(const Tensor& self, std::optional<bool> /*stable*/, int64_t dim, bool descending,
          const Tensor& values, const Tensor& indices) {
  sort_into(self, dim, descending, values, indices);
}

void topk(const Tensor& self, int64_t /*k*/, int64_t dim, bool largest, bool /*sorted*/,
          const Tensor& values, const Tensor& indices) {
  sort_into(self, dim, largest, values, indices);
}

// The order statistics below take rows that lie along the last dimension, and leave that with one
// element.

Pair kth_smallest(const Tensor& rows, int64_t k) {
  const auto [values, indices] = rows.topk(k, -1, /*largest=*/false);
  return {values.narrow(-1, k - 1, 1), indices.narrow(-1, k - 1, 1)};
}

// The median's position in a sorted row of `b` elements, `a` of them NaN.
constexpr ops::ElementwiseOp kMedianRank{"median_rank", 2, "a > 0 ? b - a : (b - 1) / 2",
                                         ops::ElementwiseOp::kInteger};
constexpr ops::ElementwiseOp kNanmedianRank{"nanmedian_rank", 2, "((a < b ? b - a : b) - 1) / 2",
                                            ops::ElementwiseOp::kInteger};

template <const ops::ElementwiseOp& kRank>
Pair median_of_rows(const Tensor& rows) {
  const int64_t length = rows.size(-1);
  if (!rows.is_floating_point()) return kth_smallest(rows, (length + 1) / 2);
  const auto [values, indices] = rows.sort();
  const Tensor rank = rows.isnan().sum(-1, /*keepdim=*/true);
  Elementwise(kRank).into(rank, at::kLong, rank, at::Scalar(length));
  return {values.gather(-1, rank), indices.gather(-1, rank)};
}

// Gives the smallest of the commonest values, and the index of its last occurrence.
Pair mode_of_rows(const Tensor& rows) {
  const int64_t length = rows.size(-1);
  const auto [values, indices] = rows.sort();
  const Tensor starts_run = at::ones(rows.sizes(), rows.options().dtype(at::kBool));
  Tensor later = starts_run.slice(-1, 1);
  at::ne_out(later, values.slice(-1, 1), values.slice(-1, 0, length - 1));
  const Tensor run_start = std::get<1>(starts_run.cummax(-1));
  const Tensor rank = at::arange(length, indices.options()).sub(run_start).argmax(-1, true);
  return {values.gather(-1, rank), indices.gather(-1, rank)};
}

Outputs reduce_rows(const char* name, const std::function<Pair(const Tensor&)>& statistic,
                    const Tensor& self, int64_t dim, bool keepdim, Tensor& values,
                    Tensor& indices) {
  dim = at::maybe_wrap_dim(dim, self.dim());
  const Tensor whole = self.dim() == 0 ? self.unsqueeze(0) : self;
  TORCH_CHECK_INDEX(whole.size(dim) > 0, name, "(): Expected reduction dim ", dim,
                    " to have non-zero size.");
  const auto deliver = [&](const Tensor& found, const Tensor& out) {
    const Tensor result = keepdim && self.dim() > 0 ? found.movedim(-1, dim) : found.squeeze(-1);
    prepare_out(out, result.sizes(), {}, result.options());
    out.copy_(result);
  };
  const auto [found, positions] = statistic(whole.movedim(dim, -1));
  deliver(found, values);
  deliver(positions, indices);
  return {values, indices};
}

Outputs kthvalue_out(const Tensor& self, int64_t k, int64_t dim, bool keepdim, Tensor& values,
                     Tensor& indices) {
  at::assert_no_overlap(self, values);
  const auto statistic = [&](const Tensor& rows) {
    TORCH_CHECK(k >= 1 && k <= rows.size(-1),
                "kthvalue(): selected number k out of range for dimension ",
                at::maybe_wrap_dim(dim, self.dim()));
    return kth_smallest(rows, k);
  };
  return reduce_rows("kthvalue", statistic, self, dim, keepdim, values, indices);
}

template <const ops::ElementwiseOp& kRank>
Outputs median_out(const Tensor& self, int64_t dim, bool keepdim, Tensor& values, Tensor& indices) {
  return reduce_rows("median", median_of_rows<kRank>, self, dim, keepdim, values, indices);
}

template <const ops::ElementwiseOp& kRank>
Tensor median_of_all(const Tensor& self) {
  if (self.numel() > 0) {
    return std::get<0>(median_of_rows<kRank>(self.reshape(-1))).squeeze(0).clone();
  }
  return at::full({}, std::numeric_limits<float>::quiet_NaN()).to(self.options());
}

Pair mode(const Tensor& self, int64_t dim, bool keepdim) {
  Tensor values = empty({0}, self.options());
  Tensor indices = empty({0}, self.options().dtype(at::kLong));
  return reduce_rows("mode", mode_of_rows, self, dim, keepdim, values, indices);
}

Outputs mode_out(const Tensor& self, int64_t dim, bool keepdim, Tensor& values, Tensor& indices) {
  return reduce_rows("mode", mode_of_rows, self, dim, keepdim, values, indices);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured_sort_stable, 2>(library, {"sort.stable", "sort.values_stable"}, sort);
  add_structured<structured_topk, 2>(library, {"topk", "topk.values"}, topk);
  add_kernel(library, "kthvalue.values", kthvalue_out);
  add_kernel(library, "median", median_of_all<kMedianRank>);
  add_kernel(library, "median.dim_values", median_out<kMedianRank>);
  add_kernel(library, "nanmedian", median_of_all<kNanmedianRank>);
  add_kernel(library, "nanmedian.dim_values", median_out<kNanmedianRank>);
  add_kernel(library, "mode", mode);
  add_kernel(library, "mode.values", mode_out);
}

}  // namespace pumice::aten
