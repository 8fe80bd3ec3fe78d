#include "ops/fft/transform.h"

#include <cmath>

#include "gpu/base/arithmetic.h"
#include "ops/fft/stockham_source.h"
#include "ops/fft/tables.h"
#include "ops/fft/tiling.h"

namespace pumice::ops::fft {
namespace {

// Up to so many points in all, a kernel for one length would save microseconds, and take a tenth of
// a second to compile.
constexpr int64_t kMaxAnyLengthPoints = 32768;
constexpr int64_t kAnyLengthThreads = 256;

// Interleaved signals are split in two passes if a workgroup holds fewer than the first number.
// Passes are short enough for the second.
constexpr int64_t kMinInterleavedSignals = 4;
constexpr int64_t kIdealInterleavedSignals = 8;

// Arithmetic operations for each point, and for each doubling of the length.
constexpr int64_t kOperationsPerLevel = 5;

void run(Device& device, const Transform& transform);

// The tables of Bluestein's algorithm, for a convolution of `points`.
class Chirp {
 public:
  Chirp(Device& device, DType dtype, int64_t length, int64_t points)
      : chirp_(device, dtype, {length}), response_(device, dtype, {points}) {
    const Scratch taps(device, dtype, {points});
    fill_chirp(device, chirp(), taps.view());
    transform(device, {{taps.view()}, {response()}, points, 1 / static_cast<double>(points)});
  }

  const View& chirp() const { return chirp_.view(); }

  // The filter's spectrum, with the scale of the transform back.
  const View& response() const { return response_.view(); }

 private:
  Scratch chirp_;
  Scratch response_;
};

bool is_folded(const Transform& transform) {
  return transform.src.form == Form::kFolded || transform.dst.form == Form::kFolded;
}

void run_any_length(Device& device, const Transform& transform, int64_t threads) {
  Launch launch(device, "ops/fft/any_length.comp");
  Batch(transform).bind(launch);
  set_root_order(launch, transform.dtype(), transform.length);
  launch.label("fft_any_length")
      .threads(threads)
      .arithmetic(transform.signals() * transform.length * transform.length)
      .run_groups(divide_up(transform.signals(), threads / transform.length));
}

// Takes the place of the DFT by a copy. A complex `dst` that is longer is padded with zeros.
void convert(Device& device, const Transform& transform, const View* weights = nullptr) {
  const bool may_be_padded = transform.dst.form == Form::kComplex;
  const int64_t points = may_be_padded ? transform.dst.view.sizes.back() : transform.length;
  const int64_t count = transform.signals() * points;
  const Batch batch(transform);
  const bool is_interleaved = batch.interleaving().dst;
  Launch launch(device, "ops/fft/convert.comp");
  batch.bind(launch);
  if (is_folded(transform)) set_root_order(launch, transform.dtype(), 2 * transform.length);
  if (weights != nullptr) launch.read("weights", *weights);
  launch.label("fft_convert")
      .define("IS_WEIGHTED", weights != nullptr)
      .set_int("is_interleaved", is_interleaved)
      .set_divisor("inner_size", is_interleaved ? transform.signals() : points)
      .set_index("count", count)
      .run_threads(count);
}

void run_stockham(Device& device, const Transform& transform, const Batch& batch,
                  const Tiling& tiling) {
  const DType dtype = transform.dtype();
  const bool is_bluestein = tiling.points != transform.length;
  Launch launch(device, "ops/fft/stockham.comp");
  batch.bind(launch);
  if (transform.twiddle_order != 0) set_root_order(launch, dtype, transform.twiddle_order);

  // Folding takes the twiddle factors of one more stage, of radix 2.
  Dims radices = tiling.radices;
  if (is_folded(transform) && !is_bluestein) radices.push_back(2);
  const Scratch twiddles = make_twiddles(device, dtype, radices);
  launch.read("twiddles", twiddles.view());
  std::optional<Scratch> reversed_twiddles, fold_twiddles;
  std::optional<Chirp> chirp;
  if (is_bluestein) {
    reversed_twiddles.emplace(make_twiddles(device, dtype, radices.reversed()));
    if (is_folded(transform)) {
      fold_twiddles.emplace(make_twiddles(device, dtype, {transform.length, 2}));
    }
    chirp.emplace(device, dtype, transform.length, tiling.points);
    launch.read("reversed_twiddles", reversed_twiddles->view())
        .read("chirp", chirp->chirp())
        .read("response", chirp->response());
  }
  if (is_folded(transform)) {
    launch.read("fold_twiddles", fold_twiddles ? fold_twiddles->view() : twiddles.view());
  }

  const int64_t levels = std::llround(std::log2(tiling.points)) * (is_bluestein ? 2 : 1);
  launch.label(is_bluestein ? gpu::Name("fft_bluestein") : gpu::Name("fft_stockham"))
      .threads(tiling.team * tiling.signals)
      .define("IS_BLUESTEIN", is_bluestein)
      .define("SRC_IS_INTERLEAVED", tiling.interleaving.src)
      .define("POINTS", tiling.points)
      .define("TEAM", tiling.team)
      .define("SIGNALS", tiling.signals)
      .define("ELEMENTS", tiling.elements)
      .add_source(stockham_source(tiling, transform))
      .arithmetic(transform.signals() * tiling.points * levels * kOperationsPerLevel)
      .run_groups(divide_up(transform.signals(), tiling.signals));
}

// Splits the last dimension in two, of which the second is the inner one.
View as_matrices(const View& view, int64_t columns) {
  View matrices = view;
  matrices.sizes.back() /= columns;
  matrices.strides.back() *= columns;
  matrices.sizes.push_back(columns);
  matrices.strides.push_back(view.strides.back());
  return matrices;
}

View transposed(const View& matrices) {
  return matrices.transposed(matrices.rank() - 2, matrices.rank() - 1);
}

bool fits_workgroup(const Device& device, DType dtype, int64_t length) {
  return find_tiling(device, dtype, length, {}) != nullptr;
}

// A factor of the length such that all passes are about as long, and as few as will coalesce.
int64_t first_pass_length(const Device& device, DType dtype, const Dims& primes) {
  const double bits = std::log2(primes.product());
  const int64_t longest = workgroup_capacity(device, dtype) / kIdealInterleavedSignals;
  const double passes = std::max(2.0, std::ceil(bits / std::log2(longest)));
  const double most_bits = bits / passes + 0.5;
  int64_t length = primes[0];
  for (const int64_t prime : primes.from(1)) {
    const int64_t longer = length * prime;
    if (std::log2(longer) <= most_bits && fits_workgroup(device, dtype, longer)) length = longer;
  }
  return length;
}

// Takes each complex signal as a matrix. One pass transforms its columns, twiddles them and stores
// them as rows. The rest is a transform of the new columns, which leaves the result in order.
void run_four_step(Device& device, const Transform& whole, int64_t first_length) {
  const View& src = whole.src.view;
  const View& dst = whole.dst.view;
  const int64_t rest = whole.length / first_length;
  std::optional<Temporary> temporary;
  if (dst.dtype != whole.dtype() || gpu::Array(dst).range.overlaps(gpu::Array(src).range)) {
    temporary.emplace(device, whole.dtype(), dst, whole.length);
  }
  const View middle = as_matrices(temporary ? temporary->view() : dst, first_length);
  const Transform first{
      .src = {transposed(as_matrices(src, rest)), Form::kComplex, whole.src.is_conjugated},
      .dst = {middle},
      .length = first_length,
      .twiddle_order = whole.length};
  const Batch batch(first);
  run_stockham(device, first, batch,
               *find_tiling(device, whole.dtype(), first_length, batch.interleaving()));
  run(device,
      {.src = {transposed(middle)},
       .dst = {transposed(as_matrices(dst, first_length)), Form::kComplex, whole.dst.is_conjugated},
       .length = rest,
       .scale = whole.scale});
}

// Bluestein's algorithm for a convolution that no workgroup can hold.
void run_long_bluestein(Device& device, const Transform& whole) {
  const int64_t points = bluestein_sizes(whole.length)[0];
  const Chirp chirp(device, whole.dtype(), whole.length, points);
  const Temporary padded(device, whole.dtype(), whole.dst.view, points);
  const Temporary spectrum(device, whole.dtype(), whole.dst.view, points);
  convert(device, {whole.src, {padded.view()}, whole.length}, &chirp.chirp());
  run(device, {{padded.view()}, {spectrum.view()}, points});
  convert(device, {{spectrum.view()}, {spectrum.view()}, points}, &chirp.response());
  run(device,
      {{spectrum.view(), Form::kComplex, true}, {padded.view(), Form::kComplex, true}, points});
  convert(device, {{padded.view()}, whole.dst, whole.length, whole.scale}, &chirp.chirp());
}

// Whether two passes that coalesce are faster than this one.
bool wastes_bandwidth(const Transform& transform, const Tiling& tiling) {
  return (tiling.interleaving.src || tiling.interleaving.dst) &&
         tiling.signals < kMinInterleavedSignals && tiling.points == transform.length &&
         transform.src.form == Form::kComplex && transform.dst.form == Form::kComplex &&
         prime_factors(transform.length).size() > 2;
}

void run(Device& device, const Transform& transform) {
  if (transform.length == 1) return convert(device, transform);
  const DType dtype = transform.dtype();
  const Batch batch(transform);
  const Tiling* tiling = find_tiling(device, dtype, transform.length, batch.interleaving());
  if (tiling != nullptr && !wastes_bandwidth(transform, *tiling)) {
    return run_stockham(device, transform, batch, *tiling);
  }
  const Dims primes = prime_factors(transform.length);
  if (!fits_workgroup(device, dtype, primes[0])) return run_long_bluestein(device, transform);

  // The four-step algorithm takes only complex signals.
  const auto& [src, dst, length, scale, twiddle_order] = transform;
  if (src.form != Form::kComplex) {
    const Temporary unpacked(device, dtype, src.view, length);
    convert(device, {src, {unpacked.view()}, length});
    run(device, {{unpacked.view()}, dst, length, scale});
  } else if (dst.form != Form::kComplex) {
    const Temporary unpacked(device, dtype, dst.view, length);
    run(device, {src, {unpacked.view()}, length});
    convert(device, {{unpacked.view()}, dst, length, scale});
  } else {
    run_four_step(device, transform, first_pass_length(device, dtype, primes));
  }
}

// The same memory, for a complex transform of half the length.
Signals halved(const Signals& signals) {
  if (signals.form == Form::kHermitian) return {signals.view, Form::kFolded, signals.is_conjugated};
  const std::optional<View> pairs = as_matrices(signals.view, 2).as_complex();
  if (pairs) return {*pairs, Form::kComplex, signals.is_conjugated};
  return {signals.view, Form::kPairs, signals.is_conjugated};
}

}  // namespace

void transform(Device& device, const Transform& whole) {
  device.require(whole.dtype());
  const int64_t threads = std::min(kAnyLengthThreads, device.capabilities().threads);
  if (whole.length <= threads && whole.signals() * whole.length <= kMaxAnyLengthPoints) {
    return run_any_length(device, whole, threads);
  }
  if (whole.src.form == Form::kComplex || whole.length % 2 != 0) return run(device, whole);
  run(device, {halved(whole.src), halved(whole.dst), whole.length / 2, whole.scale});
}

}  // namespace pumice::ops::fft
