// Elementwise operators of one tensor.
#include <ATen/ops/bitwise_not_meta.h>
#include <ATen/ops/ceil_meta.h>
#include <ATen/ops/exp_meta.h>
#include <ATen/ops/floor_meta.h>
#include <ATen/ops/neg_meta.h>
#include <ATen/ops/round_meta.h>
#include <ATen/ops/sign_meta.h>
#include <ATen/ops/trunc_meta.h>

#include <cmath>
#include <limits>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::TensorIteratorBase;
using MaybeReal = std::optional<double>;

// ATen gives many operators the same meta function. Naming one for all saves compile time.
using ToFloat = structured_exp;
using KeepsDType = structured_bitwise_not;

struct Logit : ToFloat {
  void meta(const Tensor& self, MaybeReal /*eps*/) { ToFloat::meta(self); }
};

void logit(TensorIteratorBase& iterator, const Tensor& /*self*/, MaybeReal eps) {
  static const Elementwise row("logit");
  const double low = eps && *eps >= 0 ? *eps : -std::numeric_limits<double>::infinity();
  row(iterator, at::Scalar(low));
}

struct NanToNum : KeepsDType {
  void meta(const Tensor& self, MaybeReal /*nan*/, MaybeReal /*high*/, MaybeReal /*low*/) {
    KeepsDType::meta(self);
  }
};

double largest_finite(at::ScalarType dtype) {
  if (dtype == at::kHalf) return std::numeric_limits<at::Half>::max();
  if (dtype == at::kBFloat16) return std::numeric_limits<at::BFloat16>::max();
  if (dtype == at::kFloat) return std::numeric_limits<float>::max();
  if (dtype == at::kDouble) return std::numeric_limits<double>::max();
  fail<Unsupported>("nan_to_num has no kernel for ", dtype);
}

void nan_to_num(TensorIteratorBase& iterator, const Tensor& self, MaybeReal nan, MaybeReal high,
                MaybeReal low) {
  static const Elementwise copy("copy");
  static const Elementwise row("nan_to_num");
  if (!self.is_floating_point() && !self.is_complex()) return copy(iterator);
  const double largest = largest_finite(at::toRealValueType(self.scalar_type()));
  row(iterator, at::Scalar(nan.value_or(0)), at::Scalar(high.value_or(largest)),
      at::Scalar(low.value_or(-largest)));
}

void round_decimals(TensorIteratorBase& iterator, const Tensor& /*self*/, int64_t decimals) {
  static const Elementwise whole("round");
  static const Elementwise fraction("round_to_fraction");
  static const Elementwise multiple("round_to_multiple");
  if (decimals == 0) return whole(iterator);
  const at::Scalar power = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  (decimals > 0 ? fraction : multiple)(iterator, power);
}

}  // namespace

#define UNARY(Meta, name) add_structured<Meta>(library, PLAIN_FORMS(name), Elementwise(#name))

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  UNARY(structured_neg, neg);
  UNARY(structured_sign, sign);
  add_structured<KeepsDType>(library, PLAIN_FORMS(sgn), Elementwise("sign"));
  UNARY(KeepsDType, bitwise_not);
  add_structured<NanToNum>(library, PLAIN_FORMS(nan_to_num), nan_to_num);

  UNARY(structured_floor, floor);
  UNARY(structured_ceil, ceil);
  UNARY(structured_trunc, trunc);
  UNARY(KeepsDType, round);
  UNARY(KeepsDType, frac);
  add_structured<structured_round_decimals>(
      library, {"round.decimals", "round.decimals_out", "round_.decimals"}, round_decimals);

  UNARY(ToFloat, reciprocal);
  UNARY(ToFloat, sqrt);
  UNARY(ToFloat, rsqrt);
  UNARY(ToFloat, exp);
  UNARY(ToFloat, exp2);
  UNARY(ToFloat, expm1);
  UNARY(ToFloat, log);
  UNARY(ToFloat, log2);
  UNARY(ToFloat, log10);
  UNARY(ToFloat, log1p);
  UNARY(ToFloat, sin);
  UNARY(ToFloat, cos);
  UNARY(ToFloat, tan);
  UNARY(ToFloat, asin);
  UNARY(ToFloat, acos);
  UNARY(ToFloat, atan);
  UNARY(ToFloat, sinh);
  UNARY(ToFloat, cosh);
  UNARY(ToFloat, tanh);
  UNARY(ToFloat, asinh);
  UNARY(ToFloat, acosh);
  UNARY(ToFloat, atanh);
  UNARY(ToFloat, erf);
  UNARY(ToFloat, erfc);
  UNARY(ToFloat, sigmoid);
  add_structured<Logit>(library, PLAIN_FORMS(logit), logit);
}

}  // namespace pumice::aten
