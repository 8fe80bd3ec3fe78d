// Special functions, and nextafter, frexp and ldexp.
#include <ATen/OpMathType.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/div_meta.h>
#include <ATen/ops/exp_meta.h>
#include <ATen/ops/mul_meta.h>
#include <ATen/ops/mvlgamma_native.h>
#include <ATen/ops/polygamma_meta.h>

#include <cmath>
#include <limits>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"
#include "aten/kernels/without_float64.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::TensorIteratorBase;

// ATen gives many operators the same meta function. Naming one for all saves compile time.
using OfOne = structured_exp;
using OfTwo = structured_div_Tensor;
using Promotes = structured_mul_Tensor;

void polygamma(TensorIteratorBase& iterator, int64_t order, const Tensor& /*self*/) {
  static const Elementwise digamma("digamma");
  static const Elementwise trigamma("trigamma");
  static const Elementwise higher("polygamma");
  if (order < 2) return (order == 0 ? digamma : trigamma)(iterator);
  const double power = static_cast<double>(order) + 1;
  higher(iterator, at::Scalar(power), at::Scalar((order % 2 == 0 ? -1 : 1) * std::tgamma(power)));
}

// This steps through the bit patterns as integers, which is exact for 16-bit dtypes and denormals.
void nextafter(TensorIteratorBase& iterator, const Tensor& self, const Tensor& other) {
  static const Elementwise row("nextafter");
  const at::ScalarType dtype = iterator.common_dtype();
  const auto bytes = static_cast<int>(at::elementSize(dtype));
  TORCH_CHECK_NOT_IMPLEMENTED(at::isFloatingType(dtype) && bytes > 1,
                              "\"nextafter_vulkan\" not implemented for '", dtype, "'");
  const at::ScalarType bits = bytes == 2 ? at::kShort : bytes == 4 ? at::kInt : at::kLong;
  const int64_t magnitude = std::numeric_limits<int64_t>::max() >> (64 - 8 * bytes);
  const int mantissa = bytes == 8 ? 52 : bytes == 4 ? 23 : dtype == at::kHalf ? 10 : 7;
  const Tensor& out = iterator.output();
  const Tensor result =
      out.scalar_type() == dtype ? out : empty(out.sizes(), out.options().dtype(dtype));
  row.into(result.view(bits), bits, self.to(dtype).view(bits), other.to(dtype).view(bits),
           at::Scalar(magnitude), at::Scalar(magnitude >> mantissa << mantissa));
  if (!result.is_same(out)) out.copy_(result);
}

struct Frexp : at::impl::MetaBase {
  void meta(const Tensor& self) {
    TORCH_CHECK(self.is_floating_point(), "torch.frexp() only supports floating-point dtypes");
    const IntArrayRef strides =
        self.is_non_overlapping_and_dense() ? self.strides() : IntArrayRef();
    set_output_raw_strided(0, self.sizes(), strides, self.options());
    set_output_raw_strided(1, self.sizes(), strides, self.options().dtype(at::kInt));
  }
};

// The exponent comes first, since the mantissa may overwrite `self`.
void frexp(const Tensor& self, const Tensor& mantissa, const Tensor& exponent) {
  static const Elementwise of_exponent("frexp_exponent");
  static const Elementwise of_mantissa("frexp_mantissa");
  of_exponent.into(exponent, self.scalar_type(), self);
  of_mantissa.into(mantissa, self.scalar_type(), self);
}

// ATen's ldexp and kaiser_window are composites that call these two through stubs. No fallback
// catches what a stub throws, so what the device may lack is left to other operators.

void ldexp(TensorIteratorBase& iterator) {
  static const Elementwise row("ldexp");
  const Tensor& out = iterator.output();
  if (device_lacks_dtype(out)) {
    out.copy_(iterator.input(0).ldexp(iterator.input(1).to(at::kDouble)));
    return;
  }
  row.into(out, at::toOpMathType(out.scalar_type()), iterator.input(0), iterator.input(1));
}

void kaiser_window(TensorIteratorBase& iterator, int64_t length, double beta) {
  const double middle = static_cast<double>(length - 1) / 2;
  const Tensor place = iterator.input().to(at::toOpMathType(iterator.dtype())).div(middle);
  const Tensor height = place.mul(place.neg().add_(2)).abs_().sqrt_();
  iterator.output().copy_(height.mul_(beta).i0_().div_(height.new_full({}, beta).i0_()));
}

}  // namespace

#define IN_TORCH(Meta, name) add_structured<Meta>(library, PLAIN_FORMS(name), Elementwise(#name))
#define SPECIAL_FORMS(name) {"special_" #name, "special_" #name ".out"}
#define SPECIAL(Meta, name) add_structured<Meta>(library, SPECIAL_FORMS(name), Elementwise(#name))

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  IN_TORCH(OfOne, lgamma);
  IN_TORCH(OfOne, digamma);
  add_structured<structured_polygamma>(library, {"polygamma", "polygamma.out"}, polygamma);
  add_kernel(library, "mvlgamma.out", at::native::mvlgamma_out);
  IN_TORCH(Promotes, igamma);
  IN_TORCH(Promotes, igammac);
  SPECIAL(OfTwo, zeta);

  IN_TORCH(OfOne, erfinv);
  SPECIAL(OfOne, erfcx);
  SPECIAL(OfOne, ndtri);
  SPECIAL(OfOne, log_ndtr);
  SPECIAL(OfOne, entr);
  SPECIAL(OfTwo, xlog1py);
  IN_TORCH(OfOne, sinc);

  IN_TORCH(OfOne, i0);
  SPECIAL(OfOne, i0e);
  SPECIAL(OfOne, i1);
  SPECIAL(OfOne, i1e);
  add_structured<OfOne>(library, SPECIAL_FORMS(modified_bessel_i0), Elementwise("i0"));
  add_structured<OfOne>(library, SPECIAL_FORMS(modified_bessel_i1), Elementwise("i1"));
  SPECIAL(OfOne, modified_bessel_k0);
  SPECIAL(OfOne, modified_bessel_k1);
  SPECIAL(OfOne, scaled_modified_bessel_k0);
  SPECIAL(OfOne, scaled_modified_bessel_k1);
  SPECIAL(OfOne, airy_ai);
  SPECIAL(OfOne, bessel_j0);
  SPECIAL(OfOne, bessel_j1);
  SPECIAL(OfOne, bessel_y0);
  SPECIAL(OfOne, bessel_y1);
  SPECIAL(OfOne, spherical_bessel_j0);
  at::native::kaiser_window_stub.set_privateuse1_dispatch_ptr(kaiser_window);

  SPECIAL(OfTwo, chebyshev_polynomial_t);
  SPECIAL(OfTwo, chebyshev_polynomial_u);
  SPECIAL(OfTwo, chebyshev_polynomial_v);
  SPECIAL(OfTwo, chebyshev_polynomial_w);
  SPECIAL(OfTwo, shifted_chebyshev_polynomial_t);
  SPECIAL(OfTwo, shifted_chebyshev_polynomial_u);
  SPECIAL(OfTwo, shifted_chebyshev_polynomial_v);
  SPECIAL(OfTwo, shifted_chebyshev_polynomial_w);
  SPECIAL(OfTwo, hermite_polynomial_h);
  SPECIAL(OfTwo, hermite_polynomial_he);
  SPECIAL(OfTwo, laguerre_polynomial_l);
  SPECIAL(OfTwo, legendre_polynomial_p);

  add_structured<Promotes>(library, PLAIN_FORMS(nextafter), nextafter);
  add_structured<Frexp, 2>(library, {"frexp.Tensor", "frexp.Tensor_out"}, frexp);
  at::native::ldexp_stub.set_privateuse1_dispatch_ptr(WithTorchErrors<ldexp>::call);
}

}  // namespace pumice::aten
