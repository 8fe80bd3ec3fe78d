// Copies and casts on a device, to and from the host, and between devices; and filling.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include "aten/core/kernel.h"
#include "gpu/memory/transfer.h"
#include "gpu/stream/stream_capture.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::aten {
namespace {

constexpr ops::ElementwiseOp kNegatedConjugate{"negated_conj", 1, "", ops::ElementwiseOp::kCheap,
                                               "-conjugate(a)"};

// Views are of what is stored, so a lazy bit that only one side has is applied here.
void copy_within_device(const Tensor& source, const Tensor& target) {
  static const ops::ElementwiseOp& negated = ops::elementwise_op("neg");
  static const ops::ElementwiseOp& conjugated = ops::elementwise_op("conj");
  at::assert_no_partial_overlap(target, source);
  const ops::View from = view_of(source);
  const bool negates = source.is_neg() != target.is_neg();
  const bool conjugates =
      source.is_complex() && target.is_complex() && source.is_conj() != target.is_conj();
  if (!negates && !conjugates) return ops::copy(gpu_of(target), from, view_of(target));
  const ops::ElementwiseOp& op = !conjugates ? negated : negates ? kNegatedConjugate : conjugated;
  ops::elementwise(gpu_of(target), op, from.dtype, {from}, view_of(target));
}

// Whether a plain copy of the bytes would be a correct copy between these tensors.
bool have_same_layout(const Tensor& first, const Tensor& second) {
  return first.dtype() == second.dtype() && first.sizes() == second.sizes() &&
         first.is_conj() == second.is_conj() && first.is_neg() == second.is_neg() &&
         (first.strides() == second.strides() || (first.is_contiguous() && second.is_contiguous()));
}

Tensor host_twin_of(const Tensor& tensor) {
  Tensor twin =
      at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(at::kCPU));
  twin._set_conj(tensor.is_conj());
  twin._set_neg(tensor.is_neg());
  return twin;
}

Tensor dense_twin_of(const Tensor& tensor) {
  Tensor twin = empty(tensor.sizes(), tensor.options());
  twin._set_conj(tensor.is_conj());
  twin._set_neg(tensor.is_neg());
  return twin;
}

gpu::Range range_of(const Tensor& dense) {
  return {pointer_of(dense), static_cast<int64_t>(dense.nbytes())};
}

// As on CUDA, a transfer that also changes the dtype or the layout does that on the host.
void upload(const Tensor& source, const Tensor& target, gpu::Wait wait) {
  if (!target.is_non_overlapping_and_dense()) {
    const Tensor dense = dense_twin_of(target);
    upload(source, dense, wait);
    return copy_within_device(dense, target);
  }
  const bool is_direct = source.is_cpu() && have_same_layout(source, target);
  const Tensor host = is_direct ? source : host_twin_of(target).copy_(source);
  // A replay would upload what the tensor held at the capture. That is right only for a scalar.
  gpu::Stream& stream = gpu_of(target).stream();
  if (source.dim() > 0 && gpu::StreamCapture::of(stream) && !host.is_pinned()) {
    gpu::StreamCapture::refuse(stream, "a copy from memory that is not pinned, or with a cast,");
  }
  gpu::upload(gpu_of(target), host.const_data_ptr(), range_of(target), wait);
}

void download(const Tensor& source, const Tensor& target, gpu::Wait wait) {
  if (!source.is_non_overlapping_and_dense()) {
    const Tensor dense = dense_twin_of(source);
    copy_within_device(source, dense);
    return download(dense, target, wait);
  }
  const bool is_direct = target.is_cpu() && have_same_layout(source, target);
  const Tensor host = is_direct ? target : host_twin_of(source);
  gpu::download(gpu_of(source), range_of(source), host.mutable_data_ptr(), wait);
  if (!is_direct) target.copy_(host);
}

Tensor copy_from(const Tensor& source, const Tensor& target, bool non_blocking) {
  at::assert_no_internal_overlap(target);
  const at::DimVector sizes = at::infer_size_dimvector(target.sizes(), source.sizes());
  TORCH_CHECK(target.sizes() == IntArrayRef(sizes), "output with shape ", target.sizes(),
              " doesn't match the broadcast shape ", IntArrayRef(sizes));
  if (target.numel() == 0) return target;
  const gpu::Wait wait = non_blocking ? gpu::Wait::kIfPageable : gpu::Wait::kAlways;
  if (!target.is_privateuseone()) {
    download(source, target, wait);
  } else if (source.device() != target.device()) {
    upload(source, target, wait);
  } else {
    try {
      copy_within_device(source, target);
    } catch (const Unsupported& reason) {
      // The general fallback is itself made of copies, so it cannot serve here.
      if (source.dtype() == target.dtype() && source.is_conj() == target.is_conj() &&
          source.is_neg() == target.is_neg()) {
        throw;
      }
      note_fallback("aten::copy_", reason.what());
      upload(source, target, wait);
    }
  }
  return target;
}

// The CPU fallback writes its results back with this.
Tensor copy_from_and_resize(const Tensor& source, const Tensor& target) {
  return target.resize_(source.sizes()).copy_(source);
}

at::Scalar item(const Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "a Tensor with 0 elements cannot be converted to Scalar");
  const Tensor host = at::empty({}, self.options().device(at::kCPU));
  gpu::download(gpu_of(self), {pointer_of(self), static_cast<int64_t>(self.itemsize())},
                host.mutable_data_ptr());
  return host.item();
}

Tensor& fill_(Tensor& self, const at::Scalar& value) {
  // The CPU converts the value, so that one out of the dtype's range is PyTorch's usual error.
  const at::Scalar converted = at::empty({}, self.options().device(at::kCPU)).fill_(value).item();
  ops::View view = view_of(self);
  // An expanded dimension needs filling only once.
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] == 0 && view.sizes[dim] > 0) view.sizes[dim] = 1;
  }
  ops::fill(gpu_of(self), view, scalar_of(converted));
  return self;
}

Tensor& fill_from_tensor_(Tensor& self, const Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ",
              value.dim(), " dimensions.");
  if (value.is_cpu()) return fill_(self, value.item());
  return self.copy_(value.is_alias_of(self) ? value.clone() : value);
}

Tensor& zero_(Tensor& self) { return fill_(self, 0); }

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", WithTorchErrors<copy_from>::call);
  library.impl("_copy_from_and_resize", copy_from_and_resize);
  library.impl("_local_scalar_dense", WithTorchErrors<item>::call);
  add_kernel(library, "fill_.Scalar", fill_);
  add_kernel(library, "fill_.Tensor", fill_from_tensor_, Devices::kMixed);
  add_kernel(library, "zero_", zero_);
}

// copy_from deals with these bits itself. Their fallbacks would resolve them by copying, for ever.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

}  // namespace pumice::aten
