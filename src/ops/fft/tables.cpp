#include "ops/fft/tables.h"

#include <numbers>

namespace pumice::ops::fft {
namespace {

// Fewer are padded to this many, so that lengths share a variant.
constexpr int kMinSpans = 8;

}  // namespace

void set_root_order(Launch& launch, DType dtype, int64_t order) {
  const long double angle = std::numbers::pi_v<long double> / 2 / order;
  const double head =
      dtype == DType::kComplex128 ? static_cast<double>(angle) : static_cast<float>(angle);
  launch.set_value("angle_of_rest", Scalar::complex(head, static_cast<double>(angle - head)))
      .set_int("root_order", order)
      .set_float("quarters_per_power", 4 / static_cast<float>(order));
}

Scratch make_twiddles(Device& device, DType dtype, const Dims& radices) {
  Dims spans;
  int64_t points = 1;
  for (const int64_t radix : radices) spans.push_back(points *= radix);
  while (spans.size() < kMinSpans) spans.push_back(points);
  Scratch table(device, dtype, {points});
  Launch launch(device, "ops/fft/twiddles.comp");
  launch.label("fft_twiddles").allow_complex().compute_in(dtype);
  set_root_order(launch, dtype, points);
  launch.write("dst", table.view()).set_ints("spans", spans).run_threads(points);
  return table;
}

void fill_chirp(Device& device, const View& chirp, const View& taps) {
  Launch launch(device, "ops/fft/chirp.comp");
  launch.label("fft_chirp").allow_complex().compute_in(chirp.dtype);
  set_root_order(launch, chirp.dtype, 2 * chirp.count());
  launch.write("chirp", chirp)
      .write("taps", taps)
      .set_int("points", taps.count())
      .run_threads(taps.count());
}

}  // namespace pumice::ops::fft
