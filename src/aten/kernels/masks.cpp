// nonzero and masked_select. The size of their results depends on data, so they wait for the GPU.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include <numeric>
#include <vector>

#include "aten/core/kernel.h"
#include "gpu/transfer.h"
#include "ops/compact/compact.h"

namespace pumice::aten {
namespace {

struct CountedMask {
  CountedMask(gpu::Device& device, const ops::View& mask)
      : counts(device, DType::kInt64, {ops::mask_chunks(device, mask)}) {
    ops::count_mask(device, mask, counts.view());
    std::vector<int64_t> on_host(counts.view().count());
    gpu::download(device, gpu::Array(counts.view()).range, on_host.data());
    total = std::reduce(on_host.begin(), on_host.end());
  }

  ops::Scratch counts;
  int64_t total;
};

Tensor& nonzero_out(const Tensor& self, Tensor& out) {
  TORCH_CHECK(out.scalar_type() == at::kLong,
              "nonzero: Expected out tensor to have scalar type Long but got scalar type ",
              out.scalar_type());
  at::assert_no_overlap(out, self);
  // These have zeros that their bits alone do not show.
  const bool needs_cast = self.is_complex() || c10::isFloat8Type(self.scalar_type());
  const Tensor tested = needs_cast ? self.to(at::kBool) : self;
  gpu::Device& device = gpu_of(self);
  const ops::View mask = view_of(tested);
  const CountedMask counted(device, mask);
  // Column by column, as on the CPU and on CUDA.
  prepare_out(out, {counted.total, self.dim()}, {1, counted.total}, out.options());
  ops::nonzero(device, mask, counted.counts.view(), view_of(out));
  return out;
}

Tensor nonzero(const Tensor& self) {
  Tensor out = empty({0}, self.options().dtype(at::kLong));
  return nonzero_out(self, out);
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
  prepare_out(out, {counted.total}, {}, self.options());
  const auto select = [&](const Tensor& from, const Tensor& to) {
    ops::masked_select(device, view_of(from).broadcast_to(sizes), whole_mask, counted.counts.view(),
                       view_of(to));
  };
  if (self.is_complex()) {
    select(at::real(self), at::real(out));
    select(at::imag(self), at::imag(out));
  } else {
    select(self, out);
  }
  return out;
}

Tensor masked_select(const Tensor& self, const Tensor& mask) {
  if (!self.is_privateuseone()) fail_mixed_devices(self.device(), mask.device());
  Tensor out = empty({0}, self.options());
  return masked_select_out(self, mask, out);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "nonzero", nonzero);
  add_kernel(library, "nonzero.out", nonzero_out);
  add_kernel(library, "masked_select", masked_select);
  add_kernel(library, "masked_select.out", masked_select_out);
}

}  // namespace pumice::aten
