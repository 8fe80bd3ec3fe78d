// Scans: cumsum, cumprod, cummax, cummin and logcumsumexp.
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/cumprod_meta.h>
#include <ATen/ops/cumsum_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"
#include "ops/reduction/scan/scan.h"

namespace pumice::aten {
namespace {

void scan(const ops::Scan& op, const Tensor& self, int64_t dim, const Tensor& out,
          const Tensor& positions = {}) {
  at::assert_no_partial_overlap(out, self);
  // A leading dimension gives a 0-dim tensor a row.
  const auto rows_of = [](const Tensor& tensor) { return view_of(tensor).unsqueezed(0); };
  const int64_t along = self.dim() == 0 ? 0 : 1 + at::maybe_wrap_dim(dim, self.dim());
  ops::scan(gpu_of(self), op, rows_of(self), static_cast<int>(along), rows_of(out),
            positions.defined() ? std::optional(rows_of(positions)) : std::nullopt);
}

auto running_total(const ops::Scan& op) {
  return [&op](const Tensor& self, int64_t dim, std::optional<at::ScalarType> /*dtype*/,
               const Tensor& out) {
    TORCH_CHECK_NOT_IMPLEMENTED(out.scalar_type() != at::kBool, '"', op.name.text(),
                                "\" not implemented for 'Bool'");
    scan(op, self, dim, out);
  };
}

// ATen has already shaped the outputs.
auto running_extreme(const ops::Scan& op) {
  return [&op](const Tensor& self, Tensor& values, Tensor& indices, int64_t dim) {
    scan(op, self, dim, values, indices);
  };
}

Tensor& logcumsumexp_out(const Tensor& self, int64_t dim, Tensor& out) {
  TORCH_CHECK_NOT_IMPLEMENTED(self.is_floating_point() || self.is_complex(),
                              "\"logcumsumexp\" not implemented for '", self.scalar_type(), "'");
  at::maybe_wrap_dim(dim, self.dim());
  prepare_out(out, self.sizes(), {}, self.options());
  scan(ops::kLogcumsumexp, self, dim, out);
  return out;
}

Tensor logcumsumexp(const Tensor& self, int64_t dim) {
  Tensor out = empty(self.sizes(), self.options());
  return logcumsumexp_out(self, dim, out);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured_cumsum>(library, PLAIN_FORMS(cumsum), running_total(ops::kCumsum));
  add_structured<structured_cumprod>(library, PLAIN_FORMS(cumprod), running_total(ops::kCumprod));
  add_kernel(library, "_cummax_helper", running_extreme(ops::kCummax));
  add_kernel(library, "_cummin_helper", running_extreme(ops::kCummin));
  add_kernel(library, "_logcumsumexp", logcumsumexp);
  add_kernel(library, "_logcumsumexp.out", logcumsumexp_out);
}

}  // namespace pumice::aten
