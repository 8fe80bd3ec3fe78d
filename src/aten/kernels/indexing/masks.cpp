// nonzero, masked_select, masked_scatter and the indices of triangles, all by stream compaction.
// Where the size of the result depends on data, they wait for the GPU.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>

#include <numeric>
#include <vector>

#include "aten/core/kernel.h"
#include "gpu/memory/transfer.h"
#include "ops/indexing/compaction/compact.h"

namespace pumice::aten {
namespace {

struct CountedMask {
  CountedMask(gpu::Device& device, const ops::View& mask)
      : counts(device, DType::kInt64, {ops::mask_chunks(device, mask)}) {
    ops::count_mask(device, mask, counts.view());
  }

  int64_t wait_for_total(gpu::Device& device) const {
    std::vector<int64_t> on_host(counts.view().count());
    gpu::download(device, gpu::Array(counts.view()).range, on_host.data());
    return std::reduce(on_host.begin(), on_host.end());
  }

  ops::Scratch counts;
};

// The kernels test bits, so dtypes with zeros that their bits alone do not show become bool first.
Tensor testable(const Tensor& self) {
  return self.is_complex() || c10::isFloat8Type(self.scalar_type()) ? self.to(at::kBool) : self;
}

Tensor& nonzero_out(const Tensor& self, Tensor& out) {
  TORCH_CHECK(out.scalar_type() == at::kLong,
              "nonzero: Expected out tensor to have scalar type Long but got scalar type ",
              out.scalar_type());
  at::assert_no_overlap(out, self);
  const Tensor tested = testable(self);
  gpu::Device& device = gpu_of(self);
  const ops::View mask = view_of(tested);
  const CountedMask counted(device, mask);
  const int64_t total = counted.wait_for_total(device);
  // The result is column-major, as on the CPU and on CUDA.
  prepare_out(out, {total, self.dim()}, {1, total}, out.options());
  ops::nonzero(device, mask, counted.counts.view(), view_of(out));
  return out;
}

Tensor nonzero(const Tensor& self) {
  Tensor out = empty({0}, self.options().dtype(at::kLong));
  return nonzero_out(self, out);
}

Tensor& nonzero_static_out(const Tensor& self, int64_t size, int64_t fill_value, Tensor& out) {
  TORCH_CHECK(size >= 0, "nonzero_static: 'size' must be an non-negative integer");
  prepare_out(out, {size, self.dim()}, {}, self.options().dtype(at::kLong));
  at::assert_no_overlap(out, self);
  const Tensor tested = testable(self);
  const ops::View mask = view_of(tested);
  const CountedMask counted(gpu_of(self), mask);
  ops::nonzero(gpu_of(self), mask, counted.counts.view(), view_of(out.fill_(fill_value)));
  return out;
}

Tensor nonzero_static(const Tensor& self, int64_t size, int64_t fill_value) {
  Tensor out = empty({0}, self.options().dtype(at::kLong));
  return nonzero_static_out(self, size, fill_value, out);
}

// How many elements of a matrix are on or below a diagonal.
int64_t lower_triangle_size(int64_t rows, int64_t columns, int64_t diagonal) {
  const auto triangular = [](int64_t side) { return side > 0 ? side * (side + 1) / 2 : 0; };
  const auto rows_up_to = [&](int64_t width) {
    return triangular(width) - triangular(width - columns);
  };
  return rows_up_to(rows + diagonal) - rows_up_to(diagonal);
}

template <bool kIsLower>
Tensor triangle_indices(int64_t rows, int64_t columns, int64_t diagonal,
                        std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
                        std::optional<at::Device> device, std::optional<bool> /*pin_memory*/) {
  TORCH_CHECK(rows >= 0, "row must be non-negative, got ", rows);
  TORCH_CHECK(columns >= 0, "col must be non-negative, got ", columns);
  TORCH_CHECK(layout.value_or(at::kStrided) == at::kStrided, "only support layout=torch.strided");
  const auto options = at::TensorOptions().device(device);
  // Whatever lies wholly beyond the triangle would only cost memory.
  diagonal = std::clamp(diagonal, -rows, columns);
  if (kIsLower) {
    columns = std::min(columns, rows + diagonal);
  } else {
    rows = std::min(rows, columns - diagonal);
  }
  const Tensor ones = empty({}, options.dtype(at::kBool)).fill_(true).expand({rows, columns});
  const Tensor mask = kIsLower ? ones.tril(diagonal) : ones.triu(diagonal);
  const int64_t size = kIsLower ? lower_triangle_size(rows, columns, diagonal)
                                : lower_triangle_size(columns, rows, -diagonal);
  Tensor coordinates = empty({2, size}, options.dtype(at::kLong)).t();
  return nonzero_static_out(mask, size, 0, coordinates).t().to(dtype.value_or(at::kLong));
}

Tensor& masked_select_out(const Tensor& self, const Tensor& mask, Tensor& out) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_select: expected BoolTensor for mask");
  TORCH_CHECK(self.scalar_type() == out.scalar_type(),
              "masked_select(): self and result must have the same scalar type");
  at::assert_no_overlap(out, self);
  at::assert_no_overlap(out, mask);
  gpu::Device& device = gpu_of(self);
  // The mask may be a 0-dim CPU tensor.
  const Tensor flags = mask.to(self.device());
  const ops::Dims sizes = dims_of(at::infer_size_dimvector(mask.sizes(), self.sizes()));
  const ops::View whole_mask = view_of(flags).broadcast_to(sizes);
  const CountedMask counted(device, whole_mask);
  prepare_out(out, {counted.wait_for_total(device)}, {}, self.options());
  ops::masked_select(device, view_of(self).broadcast_to(sizes), whole_mask, counted.counts.view(),
                     view_of(out));
  return out;
}

Tensor masked_select(const Tensor& self, const Tensor& mask) {
  if (!self.is_privateuseone()) fail_mixed_devices(self.device(), mask.device());
  Tensor out = empty({0}, self.options());
  return masked_select_out(self, mask, out);
}

Tensor& masked_scatter_(Tensor& self, const Tensor& mask, const Tensor& source) {
  TORCH_CHECK(mask.scalar_type() == at::kBool,
              "masked_scatter_ only supports boolean masks, but got mask with dtype ",
              mask.dtype());
  TORCH_CHECK(self.scalar_type() == source.scalar_type(),
              "masked_scatter: expected self and source to have same dtypes but got ",
              self.scalar_type(), " and ", source.scalar_type());
  at::assert_no_internal_overlap(self);
  const Tensor flags = mask.is_alias_of(self) ? mask.clone() : mask;
  const Tensor values = (source.is_alias_of(self) ? source.clone() : source).reshape({-1});
  const ops::View whole_mask = view_of(flags.expand(self.sizes()));
  const CountedMask counted(gpu_of(self), whole_mask);
  ops::masked_scatter(gpu_of(self), view_of(values), whole_mask, counted.counts.view(),
                      view_of(self));
  return self;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "nonzero", nonzero);
  add_kernel(library, "nonzero.out", nonzero_out);
  add_kernel(library, "masked_select", masked_select);
  add_kernel(library, "masked_select.out", masked_select_out);
  add_kernel(library, "masked_scatter_", masked_scatter_);
  add_kernel(library, "nonzero_static", nonzero_static);
  add_kernel(library, "nonzero_static.out", nonzero_static_out);
  add_kernel(library, "tril_indices", triangle_indices<true>);
  add_kernel(library, "triu_indices", triangle_indices<false>);
}

}  // namespace pumice::aten
