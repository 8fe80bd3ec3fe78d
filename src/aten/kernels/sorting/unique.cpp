// unique and its kin, by a sort and run-length encoding. The size of their results depends on data,
// so they wait for the GPU once.
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ne.h>
#include <ATen/ops/ones.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

// The distinct elements, which of them each of the input is, and how often each occurs.
using Uniques = std::tuple<Tensor, Tensor, Tensor>;

struct Wanted {
  bool inverse;
  bool counts;
};

Tensor no_indices(const Tensor& like) { return empty({0}, like.options().dtype(at::kLong)); }

// Flags each element that differs from the one before it along the first dimension.
Tensor head_flags(const Tensor& items) {
  Tensor differs = at::ones(items.sizes(), items.options().dtype(at::kBool));
  Tensor later = differs.slice(0, 1);
  at::ne_out(later, items.slice(0, 1), items.slice(0, 0, -1));
  return differs;
}

// Gives each element the id of its run of equal values. `order`, if defined, is where the elements
// were before sorting.
Tensor run_ids(const Tensor& starts_run, const Tensor& order) {
  const Tensor ids = starts_run.cumsum(0).sub_(1);
  return order.defined() ? empty(ids.sizes(), ids.options()).scatter_(0, order, ids) : ids;
}

// Keeps the first of each run of `items`, which lie along `dim`.
Uniques first_of_runs(const Tensor& items, int64_t dim, const Tensor& starts_run,
                      const Tensor& order, Wanted wanted) {
  const Tensor starts = starts_run.nonzero().squeeze(1);
  Tensor counts = no_indices(items);
  if (wanted.counts) {
    counts = at::full(starts.sizes(), starts_run.numel(), starts.options());
    counts.slice(0, 0, -1).copy_(starts.slice(0, 1));
    counts.sub_(starts);
  }
  return {items.index_select(dim, order.defined() ? order.index_select(0, starts) : starts),
          wanted.inverse ? run_ids(starts_run, order) : no_indices(items), counts};
}

Uniques unique_elements(const Tensor& self, bool sorts, Wanted wanted) {
  const Tensor flat = self.reshape(-1);
  const auto [ordered, order] = sorts ? flat.sort() : std::tuple(flat, Tensor());
  auto [values, inverse, counts] = first_of_runs(flat, 0, head_flags(ordered), order, wanted);
  return {values, wanted.inverse ? inverse.view(self.sizes()) : inverse, counts};
}

// One key for each row, in their lexicographic order. Elements become their ranks in their columns,
// so that two fit in one int64, and each round halves the columns.
Tensor row_keys(Tensor rows) {
  while (rows.size(1) > 1) {
    const auto [ordered, order] = rows.sort(0);
    const Tensor ranks = run_ids(head_flags(ordered), order);
    rows = ranks.slice(1, 0, std::nullopt, 2).mul(rows.size(0));
    rows.slice(1, 0, ranks.size(1) / 2).add_(ranks.slice(1, 1, std::nullopt, 2));
  }
  return rows.squeeze(1);
}

Uniques unique_slices(const Tensor& self, int64_t dim, bool sorts, Wanted wanted) {
  dim = at::maybe_wrap_dim(dim, self.dim(), /*wrap_scalar=*/false);
  const int64_t empty_dims = std::ranges::count(self.sizes(), 0);
  if (self.size(dim) == 0) {
    TORCH_CHECK(empty_dims == 1,
                "Number of zero sized dimensions is more than one, so unique cannot be applied ");
    return {empty(self.sizes(), self.options()), no_indices(self), no_indices(self)};
  }
  TORCH_CHECK(
      empty_dims == 0,
      "There are 0 sized dimensions, and they aren't selected, so unique cannot be applied");
  const Tensor rows = self.movedim(dim, 0).reshape({self.size(dim), -1});
  if (!sorts) return first_of_runs(self, dim, head_flags(rows).any(1), {}, wanted);
  const auto [ordered, order] = row_keys(rows).sort();
  return first_of_runs(self, dim, head_flags(ordered), order, wanted);
}

}  // namespace

// As on CUDA, results are sorted whether or not that is asked for.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_unique", [](const Tensor& self, bool /*sorted*/, bool inverse) {
    const Uniques found = unique_elements(self, true, {inverse, false});
    return std::tuple(std::get<0>(found), std::get<1>(found));
  });
  add_kernel(library, "_unique2",
             [](const Tensor& self, bool /*sorted*/, bool inverse, bool counts) {
               return unique_elements(self, true, {inverse, counts});
             });
  add_kernel(library, "unique_dim",
             [](const Tensor& self, int64_t dim, bool /*sorted*/, bool inverse, bool counts) {
               return unique_slices(self, dim, true, {inverse, counts});
             });
  add_kernel(library, "unique_consecutive",
             [](const Tensor& self, bool inverse, bool counts, std::optional<int64_t> dim) {
               const bool is_flat = !dim || (*dim == 0 && self.dim() == 1);
               return is_flat ? unique_elements(self, false, {inverse, counts})
                              : unique_slices(self, *dim, false, {inverse, counts});
             });
  add_kernel(library, "unique_dim_consecutive",
             [](const Tensor& self, int64_t dim, bool inverse, bool counts) {
               return unique_slices(self, dim, false, {inverse, counts});
             });
}

}  // namespace pumice::aten
