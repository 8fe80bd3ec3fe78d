// The three operators behind torch.fft, stft and istft, and float16 input to torch.fft.
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/Resize.h>

#include "aten/core/kernel.h"
#include "ops/core/layout.h"
#include "ops/fft/fft.h"

namespace pumice::aten {
namespace {

ops::Dims wrapped(IntArrayRef dims, const Tensor& self) {
  ops::Dims all;
  for (const int64_t dim : dims) {
    all.push_back(c10::maybe_wrap_dim(dim, self.dim(), /*wrap_scalar=*/false));
  }
  return all;
}

// With the strides that PyTorch's meta functions predict. For real transforms those depend on
// whether its CPU kernels are MKL's.
Tensor empty_result(const Tensor& self, const ops::Dims& dims, const ops::Dims& sizes,
                    at::ScalarType type) {
  const bool is_real = type != self.scalar_type();
  const ops::Dims order = is_real && !at::hasMKL()
                              ? ops::row_major(sizes.size())
                              : ops::fft_result_order(view_of(self), dims, is_real);
  const ops::Dims strides = ops::dense({}, dtype_of(type), sizes, order).strides;
  return empty_strided({sizes.begin(), sizes.end()}, {strides.begin(), strides.end()},
                       self.options().dtype(type));
}

Tensor c2c(const Tensor& self, IntArrayRef dim, int64_t normalization, bool forward) {
  TORCH_CHECK(self.is_complex(), "_fft_c2c expects a complex tensor, but got ", self.dtype());
  if (dim.empty()) return self.clone();
  const ops::Dims dims = wrapped(dim, self);
  Tensor out = empty_result(self, dims, dims_of(self.sizes()), self.scalar_type());
  ops::fft_c2c(gpu_of(self), view_of(self), dims, ops::fft_normalization(normalization), forward,
               view_of(out));
  return out;
}

Tensor r2c(const Tensor& self, IntArrayRef dim, int64_t normalization, bool onesided) {
  const at::ScalarType type = self.scalar_type();
  TORCH_CHECK(type == at::kHalf || type == at::kFloat || type == at::kDouble, "Unsupported dtype ",
              type);
  TORCH_CHECK(!dim.empty(), "_fft_r2c must transform at least one dimension");
  const ops::Dims dims = wrapped(dim, self);
  ops::Dims sizes = dims_of(self.sizes());
  if (onesided) sizes[dims.back()] = sizes[dims.back()] / 2 + 1;
  Tensor out = empty_result(self, dims, sizes, c10::toComplexType(type));
  ops::fft_r2c(gpu_of(self), view_of(self), dims, ops::fft_normalization(normalization),
               view_of(out));
  return out;
}

Tensor c2r(const Tensor& self, IntArrayRef dim, int64_t normalization, int64_t length) {
  TORCH_CHECK(self.is_complex(), "_fft_c2r expects a complex tensor, but got ", self.dtype());
  TORCH_CHECK(!dim.empty(), "_fft_c2r must transform at least one dimension");
  TORCH_CHECK(length >= 1, "Invalid number of data points (", length, ") specified");
  const ops::Dims dims = wrapped(dim, self);
  ops::Dims sizes = dims_of(self.sizes());
  sizes[dims.back()] = length;
  Tensor out = empty_result(self, dims, sizes, c10::toRealValueType(self.scalar_type()));
  ops::fft_c2r(gpu_of(self), view_of(self), dims, ops::fft_normalization(normalization),
               view_of(out));
  return out;
}

// As on the CPU, `out` may have another dtype, and may be the input.
template <class Last>
void add_forms(torch::Library& library, const char* name, const char* out_name,
               Tensor (*kernel)(const Tensor&, IntArrayRef, int64_t, Last)) {
  add_kernel(library, name, kernel);
  add_kernel(library, out_name,
             [kernel](const Tensor& self, IntArrayRef dim, int64_t normalization, Last last,
                      Tensor& out) -> Tensor& {
               const Tensor result = kernel(self, dim, normalization, last);
               at::native::resize_output(out, result.sizes());
               return out.copy_(result);
             });
}

// PyTorch's own function of torch.fft refuses float16 on all but a fixed list of devices.
void taking_half(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  c10::IValue& self = (*stack)[stack->size() - op.schema().arguments().size()];
  const bool is_half = self.toTensor().scalar_type() == at::kHalf;
  if (is_half) self = self.toTensor().to(at::kFloat);
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
  if (!is_half || op.schema().is_mutable()) return;
  const Tensor result = stack->back().toTensor();
  stack->back() = result.to(result.is_complex() ? at::kComplexHalf : at::kHalf);
}

// This goes under autograd's key, and under the device's own for inference mode.
void add_half_input(torch::Library& library) {
  for (const char* kind : {"fft", "ifft", "rfft", "irfft", "hfft", "ihfft"}) {
    for (const char* form : {"", "2", "n", ".out", "2.out", "n.out"}) {
      library.impl(concat("fft_", kind, form).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<&taking_half>());
    }
  }
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_forms(library, "_fft_c2c", "_fft_c2c.out", c2c);
  add_forms(library, "_fft_r2c", "_fft_r2c.out", r2c);
  add_forms(library, "_fft_c2r", "_fft_c2r.out", c2r);
  add_half_input(library);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { add_half_input(library); }

}  // namespace pumice::aten
