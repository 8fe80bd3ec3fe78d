#include "ops/factories/sequence.h"

#include <algorithm>
#include <cmath>

namespace pumice::ops {
namespace {

struct Sequence {
  DType computed_in;
  Scalar first;
  Scalar step;
  int64_t from_first;  // the terms that count up from `first`; the others count down from `last`
  Scalar last = 0;
  std::optional<double> base;
  bool has_residuals = false;  // `first` and `step` go as a float32 plus a residual
};

// Half of float32's 24 significant bits, so that a product of two such numbers is exact.
constexpr int kSplitBits = 12;

double leading_bits(double value, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::trunc(std::ldexp(fraction, bits)), exponent - bits);
}

// Terms near zero are differences of large numbers, so they get all the precision there is.
DType widest_float(const Device& device, DType out) {
  const bool is_narrow = computed_as(out) == DType::kFloat32;
  return is_narrow && !device.capabilities().float64 ? DType::kFloat32 : DType::kFloat64;
}

// Rounds an end of the range as PyTorch does, according to the dtype of the result.
double rounded_to(DType dtype, double value) {
  if (!is_float(dtype)) return std::trunc(value);
  return dtype == DType::kFloat64 ? value : static_cast<float>(value);
}

// Each half counts from its own end, which makes both ends exact.
Sequence linear_sequence(const Device& device, double first, double last, const View& out) {
  const int64_t count = out.count();
  first = rounded_to(out.dtype, first);
  last = rounded_to(out.dtype, last);
  return {.computed_in = widest_float(device, out.dtype),
          .first = first,
          .step = count > 1 ? (last - first) / static_cast<double>(count - 1) : 0.0,
          .from_first = std::max<int64_t>(count / 2, 1),
          .last = last};
}

void write(Device& device, const Sequence& sequence, const View& out) {
  if (out.count() == 0) return;
  Launch launch(device, "ops/factories/sequence.comp");
  launch.compute_in(sequence.computed_in).define("IS_EXPONENT", sequence.base.has_value());
  if (sequence.base) {
    launch.set_value("base", *sequence.base).set_value("log2_base", std::log2(*sequence.base));
  }
  Scalar first = sequence.first;
  Scalar step = sequence.step;
  launch.define("HAS_RESIDUALS", sequence.has_residuals);
  if (sequence.has_residuals) {
    first = rounded_to(DType::kFloat32, first.real());
    step = leading_bits(step.real(), kSplitBits);
    launch.define("SPLIT_BITS", kSplitBits)
        .set_value("first_residual", sequence.first.real() - first.real())
        .set_value("step_residual", sequence.step.real() - step.real());
  }
  launch.set_value("first", first)
      .set_value("last", sequence.last)
      .set_value("step", step)
      .write("dst", out)
      .set_index("stride", out.strides[0])
      .set_index("from_first", sequence.from_first)
      .set_index("count", out.count())
      .run_threads(out.count());
}

}  // namespace

void arange(Device& device, Scalar first, Scalar step, const View& out) {
  const DType dtype = is_float(out.dtype) ? widest_float(device, out.dtype) : DType::kInt64;
  Sequence sequence{dtype, first, step, out.count()};
  sequence.has_residuals =
      dtype == DType::kFloat32 && std::isfinite(rounded_to(dtype, first.real()));
  write(device, sequence, out);
}

void linspace(Device& device, double first, double last, const View& out) {
  Sequence sequence = linear_sequence(device, first, last, out);
  // PyTorch rounds the step of linspace, though not of logspace.
  if (is_float(out.dtype)) sequence.step = rounded_to(out.dtype, sequence.step.real());
  write(device, sequence, out);
}

void logspace(Device& device, double first, double last, double base, const View& out) {
  Sequence sequence = linear_sequence(device, first, last, out);
  sequence.base = base;
  write(device, sequence, out);
}

}  // namespace pumice::ops
