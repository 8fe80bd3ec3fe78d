#include "ops/fft/fft.h"

#include <cmath>

#include "ops/core/layout.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/fft/transform.h"

namespace pumice::ops {
namespace {

using fft::Form;

// Bluestein's algorithm doubles a length, and roots of unity are numbered in 31 bits.
constexpr int64_t kMaxLength = int64_t{1} << 29;

// Fewer loops are padded to this many, so that ranks share a variant.
constexpr int kMinMirrorLoops = 4;

DimSet checked_dims(const Dims& dims, int rank) {
  DimSet seen;
  for (const int64_t dim : dims) {
    expect(dim >= 0 && dim < rank, "a dimension of an FFT is out of range");
    expect(!seen[dim], "the dimensions of an FFT must be unique");
    seen.set(dim);
  }
  return seen;
}

// `signal` has the full lengths. It may differ from `spectrum` in the last of `dims`.
void check_sizes(const View& signal, const Dims& dims, const View& spectrum) {
  expect(!dims.empty(), "an FFT needs at least one dimension");
  checked_dims(dims, signal.rank());
  expect(spectrum.rank() == signal.rank(), "an FFT's result does not match its input");
  for (int dim = 0; dim < signal.rank(); ++dim) {
    expect(dim == dims.back() || signal.sizes[dim] == spectrum.sizes[dim],
           "an FFT's result does not match its input");
  }
  for (const int64_t dim : dims) {
    const int64_t length = signal.sizes[dim];
    if (length < 1) fail("Invalid number of data points (", length, ") specified");
    if (length > kMaxLength) fail<Unsupported>("an FFT of ", length, " points is too long");
  }
}

void check_real_dtypes(const View& signal, const View& spectrum) {
  if (is_complex(spectrum.dtype) && real_of(spectrum.dtype) == signal.dtype) return;
  fail("a real FFT cannot be between ", name_of(signal.dtype), " and ", name_of(spectrum.dtype));
}

double scale_of(const View& signal, const Dims& dims, FftNormalization normalization) {
  if (normalization == FftNormalization::kNone) return 1;
  double count = 1;
  for (const int64_t dim : dims) count *= static_cast<double>(signal.sizes[dim]);
  return 1 / (normalization == FftNormalization::kByN ? count : std::sqrt(count));
}

View along(const View& view, int64_t dim) {
  return moved(view, static_cast<int>(dim), view.rank() - 1);
}

// Leaves out those of length 1, whose transform changes nothing.
Dims dims_with_work(const View& view, std::span<const int64_t> dims) {
  Dims kept;
  for (const int64_t dim : dims) {
    if (view.sizes[dim] > 1) kept.push_back(dim);
  }
  return kept;
}

Dims leading_dims_with_work(const View& view, const Dims& dims) {
  return dims_with_work(view, {dims.begin(), dims.end() - 1});
}

// Where results wait between dimensions: in `out` itself, unless that would round them.
View workspace(Device& device, const View& out, std::optional<fft::Temporary>& temporary) {
  if (out.dtype == computed_as(out.dtype)) return out;
  return temporary.emplace(device, computed_as(out.dtype), out, out.sizes.back()).view();
}

// Transforms one dimension after another: from `in` to `work`, within that, and then to `out`.
void transform_each(Device& device, const View& in, const Dims& dims, bool is_inverse, double scale,
                    const View& work, const View& out) {
  for (int i = 0; i < dims.size(); ++i) {
    const bool is_last = i == dims.size() - 1;
    fft::transform(device,
                   {.src = {along(i == 0 ? in : work, dims[i]), Form::kComplex, is_inverse},
                    .dst = {along(is_last ? out : work, dims[i]), Form::kComplex, is_inverse},
                    .length = in.sizes[dims[i]],
                    .scale = is_last ? scale : 1});
  }
}

// Fills in the frequencies past the middle of the last of `dims`, by Hermitian symmetry.
void mirror(Device& device, const View& spectrum, const Dims& dims) {
  const int64_t last = dims.back();
  const int64_t known = spectrum.sizes[last] / 2 + 1;
  const DimSet is_transformed = checked_dims(dims, spectrum.rank());
  Dims sizes, strides, periods;
  for (const int64_t dim : order_of(spectrum).reversed()) {
    sizes.push_back(spectrum.sizes[dim] - (dim == last ? known : 0));
    strides.push_back(spectrum.strides[dim]);
    periods.push_back(is_transformed[dim] ? spectrum.sizes[dim] : 0);
  }
  while (sizes.size() < kMinMirrorLoops) {
    sizes.push_back(1);
    strides.push_back(0);
    periods.push_back(0);
  }
  Launch(device, "ops/fft/mirror.comp")
      .label("fft_mirror")
      .allow_complex()
      .compute_in(spectrum.dtype)
      .update("spectrum", spectrum)
      .set_divisors("sizes", sizes)
      .set_indices("strides", strides)
      .set_indices("periods", periods)
      .set_index("first_unknown", known * spectrum.strides[last])
      .set_index("count", sizes.product())
      .run_threads(sizes.product());
}

}  // namespace

FftNormalization fft_normalization(int64_t number) {
  if (number < 0 || number > static_cast<int64_t>(FftNormalization::kByN)) {
    fail("an FFT has no normalization mode ", number);
  }
  return static_cast<FftNormalization>(number);
}

void fft_c2c(Device& device, const View& in, const Dims& dims, FftNormalization normalization,
             bool is_forward, const View& out) {
  expect(is_complex(in.dtype), "a complex FFT needs complex input");
  expect(out.dtype == in.dtype && out.sizes == in.sizes,
         "an FFT's result does not match its input");
  if (!dims.empty()) check_sizes(in, dims, out);
  if (out.count() == 0) return;
  const Dims busy = dims_with_work(in, dims.reversed());
  if (busy.empty()) return copy(device, in, out);
  std::optional<fft::Temporary> temporary;
  const View work = busy.size() > 1 ? workspace(device, out, temporary) : out;
  transform_each(device, in, busy, !is_forward, scale_of(in, dims, normalization), work, out);
}

void fft_r2c(Device& device, const View& in, const Dims& dims, FftNormalization normalization,
             const View& out) {
  check_real_dtypes(in, out);
  check_sizes(in, dims, out);
  const auto last = static_cast<int>(dims.back());
  const int64_t length = in.sizes[last];
  const int64_t frequencies = length / 2 + 1;
  expect(out.sizes[last] == frequencies || out.sizes[last] == length,
         "an FFT's result has the wrong number of frequencies");
  if (out.count() == 0) return;
  const double scale = scale_of(in, dims, normalization);
  const Dims others = leading_dims_with_work(in, dims);
  const View one_side = out.narrowed(last, 0, frequencies);
  std::optional<fft::Temporary> temporary;
  const View work = others.empty() ? one_side : workspace(device, one_side, temporary);
  fft::transform(device, {.src = {along(in, last), Form::kReal},
                          .dst = {along(work, last), Form::kHermitian},
                          .length = length,
                          .scale = others.empty() ? scale : 1});
  transform_each(device, work, others, /*is_inverse=*/false, scale, work, one_side);
  if (out.sizes[last] > frequencies) mirror(device, out, dims);
}

void fft_c2r(Device& device, const View& in, const Dims& dims, FftNormalization normalization,
             const View& out) {
  check_real_dtypes(out, in);
  check_sizes(out, dims, in);
  const auto last = static_cast<int>(dims.back());
  const int64_t length = out.sizes[last];
  const int64_t frequencies = length / 2 + 1;
  if (in.sizes[last] < frequencies) {
    fail("a real signal of ", length, " points needs ", frequencies, " frequencies, not ",
         in.sizes[last]);
  }
  if (out.count() == 0) return;
  View spectrum = in.narrowed(last, 0, frequencies);
  std::optional<fft::Temporary> temporary;
  if (const Dims others = leading_dims_with_work(in, dims); !others.empty()) {
    const View work =
        temporary.emplace(device, computed_as(in.dtype), spectrum, spectrum.sizes.back()).view();
    transform_each(device, spectrum, others, /*is_inverse=*/true, 1, work, work);
    spectrum = work;
  }
  fft::transform(device, {.src = {along(spectrum, last), Form::kHermitian, true},
                          .dst = {along(out, last), Form::kReal, true},
                          .length = length,
                          .scale = scale_of(out, dims, normalization)});
}

Dims fft_result_order(const View& in, const Dims& dims, bool is_real) {
  const DimSet is_transformed = checked_dims(dims, in.rank());
  Dims order;
  for (int dim = 0; dim < in.rank(); ++dim) {
    if (!is_transformed[dim]) order.push_back(dim);
  }
  const auto is_outer = [&](int64_t a, int64_t b) { return in.strides[a] > in.strides[b]; };
  std::stable_sort(order.begin(), order.end(), is_outer);
  Dims inner = dims;
  std::stable_sort(inner.begin(), inner.end() - (is_real && !dims.empty() ? 1 : 0), is_outer);
  order.append(inner);
  return order;
}

}  // namespace pumice::ops
