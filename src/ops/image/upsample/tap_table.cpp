#include "ops/image/upsample/tap_table.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

namespace pumice::ops {
namespace {

// Keys' parameter: Pillow's with antialiasing, and OpenCV's without.
constexpr double kAntialiasedCubicA = -0.5;
constexpr double kPlainCubicA = -0.75;

double sinc(double x) {
  const double angle = std::numbers::pi * x;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

double radius_of(Filter filter) { return 0.5 * static_cast<double>(taps_of(filter)); }

double weight_at(Filter filter, double distance, double cubic_a) {
  const double x = std::abs(distance);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::kLinear) return 1 - x;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / radius_of(filter));
  if (x < 1) return ((cubic_a + 2) * x - (cubic_a + 3)) * x * x + 1;
  return ((cubic_a * x - 5 * cubic_a) * x + 8 * cubic_a) * x - 4 * cubic_a;
}

void add_tap(TapTable& table, int64_t source, double weight) {
  table.sources.push_back(static_cast<int32_t>(source));
  table.weights.push_back(weight);
}

void end_row(TapTable& table) {
  table.row_starts.push_back(static_cast<int32_t>(table.sources.size()));
}

}  // namespace

TapTable TapTable::transposed(int64_t columns) const {
  TapTable result{std::vector<int32_t>(columns + 1), sources, weights, max_weight};
  for (const int32_t source : sources) ++result.row_starts[source + 1];
  std::partial_sum(result.row_starts.begin(), result.row_starts.end(), result.row_starts.begin());
  std::vector<int32_t> next = result.row_starts;
  for (int32_t row = 0; row < rows(); ++row) {
    for (int32_t tap = row_starts[row]; tap < row_starts[row + 1]; ++tap) {
      const int32_t slot = next[sources[tap]]++;
      result.sources[slot] = row;
      result.weights[slot] = weights[tap];
    }
  }
  return result;
}

template <class Real>
TapTable antialiased_taps(Filter filter, int64_t inputs, int64_t outputs, Real scale) {
  const double stretch = std::max<double>(scale, 1);
  const auto radius = static_cast<Real>(radius_of(filter) * stretch);
  const auto inverse_stretch = static_cast<Real>(1 / stretch);
  const auto pixel_at = [&](Real coordinate) {
    return static_cast<int64_t>(std::clamp(coordinate + 0.5, 0.0, static_cast<double>(inputs)));
  };
  TapTable table;
  for (int64_t output = 0; output < outputs; ++output) {
    const auto centre = static_cast<Real>(scale * (static_cast<double>(output) + 0.5));
    double total = 0;
    for (int64_t pixel = pixel_at(centre - radius); pixel < pixel_at(centre + radius); ++pixel) {
      const auto distance =
          static_cast<Real>((static_cast<Real>(pixel) - centre + 0.5) * inverse_stretch);
      add_tap(table, pixel, weight_at(filter, distance, kAntialiasedCubicA));
      total += table.weights.back();
    }
    for (double& weight : std::span(table.weights).subspan(table.row_starts.back())) {
      if (total != 0) weight /= total;
      table.max_weight = std::max(table.max_weight, weight);
    }
    end_row(table);
  }
  return table;
}

template TapTable antialiased_taps(Filter, int64_t, int64_t, float);
template TapTable antialiased_taps(Filter, int64_t, int64_t, double);

TapTable plain_taps(Filter filter, int64_t inputs, int64_t outputs, double scale,
                    bool align_corners) {
  const double centre = align_corners ? 0 : 0.5;
  const int64_t radius = taps_of(filter) / 2;
  TapTable table;
  for (int64_t output = 0; output < outputs; ++output) {
    double coordinate = scale * (static_cast<double>(output) + centre) - centre;
    if (filter == Filter::kLinear) coordinate = std::max(coordinate, 0.0);
    const int64_t below =
        std::min(static_cast<int64_t>(std::floor(static_cast<float>(coordinate))), inputs - 1);
    const double fraction = std::clamp(coordinate - static_cast<double>(below), 0.0, 1.0);
    for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
      const int64_t pixel = std::clamp<int64_t>(below + tap, 0, inputs - 1);
      if (tap == 1 - radius || pixel != table.sources.back()) add_tap(table, pixel, 0);
      table.weights.back() += weight_at(filter, static_cast<double>(tap) - fraction, kPlainCubicA);
      table.max_weight = std::max(table.max_weight, table.weights.back());
    }
    end_row(table);
  }
  return table;
}

}  // namespace pumice::ops
