#include "ops/image/upsample/antialias_and_uint8.h"

#include <cmath>

#include "gpu/base/arithmetic.h"
#include "gpu/launch/graph_capture.h"
#include "gpu/memory/transfer.h"
#include "ops/core/separable_filter/separable.h"
#include "ops/elementwise/elementwise.h"
#include "ops/image/upsample/geometry.h"
#include "ops/image/upsample/tap_table.h"

namespace pumice::ops {
namespace {

using namespace separable;

constexpr int64_t kTapsInFlight = 4;

// A table has up to about seven taps for each pixel, and counts them in 32 bits.
constexpr int64_t kMaxSide = int64_t{1} << 27;

// A plan keeps its tables, and uploads them at each run.
constexpr double kMaxPlannedTaps = 1 << 22;

// The CPU's fixed-point weights are as precise as int16 allows, up to a limit.
constexpr int kMaxFractionBits = 22;
constexpr double kWeightLimit = 1 << 15;

// Converts the weights to fixed point, and returns the number of fraction bits.
int to_fixed_point(TapTable& table) {
  int bits = 0;
  while (bits < kMaxFractionBits && std::ldexp(table.max_weight, bits + 1) + 0.5 < kWeightLimit)
    ++bits;
  for (double& weight : table.weights) weight = std::round(std::ldexp(weight, bits));
  return bits;
}

template <class Element, class Given>
Scratch uploaded(Device& device, DType dtype, const std::vector<Given>& values) {
  const std::vector<Element> elements(values.begin(), values.end());
  Scratch scratch(device, dtype, {std::ssize(elements)});
  gpu::upload(device, elements.data(), gpu::Array(scratch.view()).range);
  return scratch;
}

Scratch uploaded_weights(Device& device, DType dtype, const std::vector<double>& weights) {
  if (dtype == DType::kFloat64) return uploaded<double>(device, dtype, weights);
  if (dtype == DType::kFloat32) return uploaded<float>(device, dtype, weights);
  return uploaded<int32_t>(device, dtype, weights);
}

// Resizes along one axis. The views are width first, here and below.
void apply(Device& device, TapTable table, int axis, const View& src, const View& dst) {
  const int fraction_bits = is_float(dst.dtype) ? 0 : to_fixed_point(table);
  Work work{.taps_in_flight = kTapsInFlight,
            .taps_per_output = divide_up(std::ssize(table.sources), table.rows())};
  work.is_filtered[axis] = true;
  const Scratch row_starts = uploaded<int32_t>(device, DType::kInt32, table.row_starts);
  const Scratch sources = uploaded<int32_t>(device, DType::kInt32, table.sources);
  const Scratch weights = uploaded_weights(device, computed_as(dst.dtype), table.weights);
  Launch launch(device, "ops/image/upsample/antialias_and_uint8.comp");
  launch.label("resize_by_tables")
      .compute_in(computed_as(dst.dtype))
      .read("row_starts", row_starts.view())
      .read("sources", sources.view())
      .read("weights", weights.view())
      .set_int("fraction_bits", fraction_bits);
  run(launch, src, dst, work);
}

// The tables for the width and the height. An axis without one is copied.
using Tables = std::array<std::optional<TapTable>, 2>;

void apply(Device& device, Tables tables, const View& src, const View& dst) {
  if (!tables[kX] && !tables[kY]) return copy(device, src, dst);
  if (!tables[kX] || !tables[kY]) {
    const int axis = tables[kX] ? kX : kY;
    return apply(device, std::move(*tables[axis]), axis, src, dst);
  }
  Dims sizes = src.sizes;
  sizes[kX] = dst.sizes[kX];
  const Scratch scratch(device, is_float(src.dtype) ? computed_as(src.dtype) : src.dtype, sizes);
  const View partial = laid_out_like(src, scratch);
  apply(device, std::move(*tables[kX]), kX, src, partial);
  apply(device, std::move(*tables[kY]), kY, partial, dst);
}

std::optional<double> scale_factor_of(const Resizing& resizing, int axis) {
  return resizing.scale_factors[kY - axis];
}

TapTable table_of(const Resizing& resizing, int axis, const View& input, const View& out) {
  const int64_t from = input.sizes[axis];
  const int64_t to = out.sizes[axis];
  if (std::max(from, to) > kMaxSide) fail<Unsupported>("a resized dimension is too long");
  const bool uses_float32 = computed_as(input.dtype) == DType::kFloat32;
  const double scale =
      (uses_float32 ? compute_scale<float> : compute_scale<double>)(from, to,
                                                                    scale_factor_of(resizing, axis),
                                                                    resizing.from_corners);
  // A scale factor need not agree with the sizes, and widens the filter all the same.
  const double taps = static_cast<double>(to * taps_of(resizing.filter)) * std::max(scale, 1.0);
  if (gpu::GraphCapture::current() != nullptr && taps > kMaxPlannedTaps) {
    fail<Unsupported>("a resized dimension is too long");
  }
  if (!resizing.antialias)
    return plain_taps(resizing.filter, from, to, scale, resizing.from_corners);
  if (uses_float32) return antialiased_taps(resizing.filter, from, to, static_cast<float>(scale));
  return antialiased_taps(resizing.filter, from, to, scale);
}

}  // namespace

void upsample_antialias_or_uint8(Device& device, const View& input, const Resizing& resizing,
                                 const View& out) {
  const View src = width_first(input);
  const View dst = width_first(out);
  Tables tables;
  for (const int axis : {kX, kY}) {
    if (src.sizes[axis] != dst.sizes[axis]) tables[axis] = table_of(resizing, axis, src, dst);
  }
  apply(device, std::move(tables), src, dst);
}

void upsample_antialias_backward(Device& device, const View& grad_out, const Resizing& resizing,
                                 const View& grad_in) {
  const View src = width_first(grad_out);
  const View dst = width_first(grad_in);
  Tables tables;
  for (const int axis : {kX, kY}) {
    // Unlike its forward pass, PyTorch's backward pass applies a scale factor that changes no size.
    if (src.sizes[axis] == dst.sizes[axis] && !scale_factor_of(resizing, axis)) continue;
    tables[axis] = table_of(resizing, axis, dst, src).transposed(dst.sizes[axis]);
  }
  apply(device, std::move(tables), src, dst);
}

}  // namespace pumice::ops
