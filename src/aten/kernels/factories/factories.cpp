// Factories that need a kernel of their own. PyTorch makes zeros, ones and full from fill_.
#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/RangeUtils.h>
#include <ATen/native/Resize.h>
#include <torch/version.h>

#include "aten/core/kernel.h"
#include "ops/elementwise/elementwise.h"
#include "ops/factories/sequence.h"

namespace pumice::aten {
namespace {

// An `out` that has the right number of elements keeps its shape, and is filled row by row.
template <class Write>
Tensor& write_sequence(const char* name, int64_t count, Tensor& out, Write write) {
  TORCH_CHECK(count >= 0, "number of steps must be non-negative");
  TORCH_CHECK_NOT_IMPLEMENTED(out.scalar_type() != at::kBool, '"', name,
                              "\" not implemented for 'Bool'");
  if (out.numel() != count) at::native::resize_output(out, {count});
  at::assert_no_internal_overlap(out);
  if (out.dim() == 1) {
    write(out);
    return out;
  }
  const Tensor flat = empty({count}, out.options());
  write(flat);
  return out.copy_(flat.view(out.sizes()));
}

void write_arange(const at::Scalar& start, const at::Scalar& step, const Tensor& flat) {
  gpu::Device& device = gpu_of(flat);
  const ops::View terms = view_of(flat);
  const c10::complex<double> first = start.toComplexDouble();
  const c10::complex<double> stride = step.toComplexDouble();
  if (flat.is_complex()) {
    ops::arange(device, first.real(), stride.real(), terms.real_part());
    ops::arange(device, first.imag(), stride.imag(), terms.imaginary_part());
    return;
  }
  TORCH_CHECK(first.imag() == 0 && stride.imag() == 0, "a complex arange needs a complex dtype");
  ops::arange(device, scalar_of(start), scalar_of(step), terms);
}

// ATen counts in the precision of these dtypes.
int64_t count_terms(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step,
                    at::ScalarType dtype) {
  using at::native::compute_arange_size;
  if (dtype == at::kLong) return compute_arange_size<int64_t>(start, end, step);
  if (dtype == at::kComplexDouble) {
    return compute_arange_size<c10::complex<double>>(start, end, step);
  }
  return compute_arange_size<double>(start, end, step);
}

Tensor& arange(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step,
               Tensor& out) {
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
  // These releases would divide by a step that truncates to 0.
  TORCH_CHECK_VALUE(out.scalar_type() != at::kLong || step.toDouble() == 0 || step.toLong() != 0,
                    "step must be nonzero");
#endif
  return write_sequence("arange", count_terms(start, end, step, out.scalar_type()), out,
                        [&](const Tensor& flat) { write_arange(start, step, flat); });
}

// Unlike arange, it includes its end.
Tensor& range(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step, Tensor& out) {
  at::native::arange_check_bounds(start, end, step);
  const bool is_whole = !out.is_floating_point();
  TORCH_CHECK(!is_whole || step.toLong() != 0, "step must be nonzero");
  const at::Scalar real_count = (end.toDouble() - start.toDouble()) / step.toDouble() + 1;
  const int64_t count =
      is_whole ? (end.toLong() - start.toLong()) / step.toLong() + 1 : real_count.toLong();
  return write_sequence("range", count, out, [&](const Tensor& flat) {
    ops::arange(gpu_of(flat), scalar_of(start), scalar_of(step), view_of(flat));
  });
}

void write_linspace(const at::Scalar& start, const at::Scalar& end, const Tensor& flat) {
  gpu::Device& device = gpu_of(flat);
  const ops::View terms = view_of(flat);
  if (!flat.is_complex()) return ops::linspace(device, start.toDouble(), end.toDouble(), terms);
  const c10::complex<double> first = start.toComplexDouble();
  const c10::complex<double> last = end.toComplexDouble();
  ops::linspace(device, first.real(), last.real(), terms.real_part());
  ops::linspace(device, first.imag(), last.imag(), terms.imaginary_part());
}

Tensor& linspace(const at::Scalar& start, const at::Scalar& end, int64_t steps, Tensor& out) {
  return write_sequence("linspace", steps, out,
                        [&](const Tensor& flat) { write_linspace(start, end, flat); });
}

Tensor& logspace(const at::Scalar& start, const at::Scalar& end, int64_t steps, double base,
                 Tensor& out) {
  static const ops::ElementwiseOp& power = ops::elementwise_op("pow");
  return write_sequence("logspace", steps, out, [&](const Tensor& flat) {
    const ops::View terms = view_of(flat);
    if (!flat.is_complex()) {
      return ops::logspace(gpu_of(flat), start.toDouble(), end.toDouble(), base, terms);
    }
    write_linspace(start, end, flat);
    ops::elementwise(gpu_of(flat), power, terms.dtype, {Scalar(base), terms}, terms);
  });
}

Tensor& eye(int64_t rows, int64_t columns, Tensor& out) {
  TORCH_CHECK(rows >= 0, "n must be greater or equal to 0, got ", rows);
  TORCH_CHECK(columns >= 0, "m must be greater or equal to 0, got ", columns);
  out.resize_({rows, columns}).zero_().diagonal().fill_(1);
  return out;
}

// Zeros with no memory behind them. The ZeroTensor key keeps them away from kernels.
Tensor efficient_zeros(IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                       std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                       std::optional<bool> /*pin_memory*/) {
  at::detail::check_size_nonnegative(sizes);
  const Tensor model = empty({0}, at::TensorOptions().dtype(dtype).device(device));
  c10::Storage storage(c10::Storage::use_byte_size_t(),
                       at::detail::computeStorageNbytesContiguous(sizes, model.itemsize()),
                       c10::DataPtr(nullptr, model.device()));
  Tensor zeros = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage),
      c10::DispatchKeySet({c10::DispatchKey::PrivateUse1, c10::DispatchKey::ZeroTensor}),
      model.dtype());
  zeros.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return zeros;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "arange.start_out", arange);
  add_kernel(library, "range.out", range);
  add_kernel(library, "linspace.out", linspace);
  add_kernel(library, "logspace.out", logspace);
  add_kernel(library, "_efficientzerotensor", efficient_zeros);
  add_kernel(library, "eye.m_out", eye);
  add_kernel(library, "eye.out",
             [](int64_t side, Tensor& out) -> Tensor& { return eye(side, side, out); });
}

}  // namespace pumice::aten
