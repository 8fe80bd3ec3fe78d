#include "ops/image/upsample/geometry.h"

namespace pumice::ops {
namespace {

constexpr int kFirstSpatialDim = 2;

bool is_channels_last(const View& view) {
  View moved = view;
  std::rotate(moved.sizes.begin() + 1, moved.sizes.begin() + 2, moved.sizes.end());
  std::rotate(moved.strides.begin() + 1, moved.strides.begin() + 2, moved.strides.end());
  return moved.is_contiguous();
}

// PyTorch's CPU has two nearest kernels, which can pick different pixels. The one that it keeps for
// channels_last and for small images works in float32 even on float64, and under "nearest" ignores
// the scale factor of a size that stays or doubles.
bool cpu_uses_channels_last_kernel(const View& input, const Dims& out_sizes) {
  constexpr int64_t kMinChannels = 4;
  constexpr int64_t kSmallHeightPlusWidth = 128;
  if (input.rank() == 3) return false;
  if (input.rank() == 4 && out_sizes[2] + out_sizes[3] <= kSmallHeightPlusWidth) return true;
  return input.sizes[1] >= kMinChannels && is_channels_last(input);
}

ResizeGeometry geometry_of(const View& input, const Resizing& resizing, const Dims& out_sizes,
                           bool is_channels_last_kernel) {
  const bool is_nearest = resizing.filter == Filter::kNearest;
  const bool follows_channels_last_kernel = is_nearest && is_channels_last_kernel;
  const bool uses_float64 = input.dtype == DType::kFloat64 && !follows_channels_last_kernel;
  const auto scale_of = uses_float64 ? compute_scale<double> : compute_scale<float>;

  ResizeGeometry geometry;
  geometry.centre = resizing.from_corners ? 0 : 0.5;
  geometry.coordinate_type = uses_float64 ? DType::kFloat64 : DType::kFloat32;
  for (int dim = kFirstSpatialDim; dim < input.rank(); ++dim) {
    const int64_t from = input.sizes[dim];
    const int64_t to = out_sizes[dim];
    if (resizing.filter == Filter::kLinear && to == from) continue;
    std::optional<double> factor = resizing.scale_factors[dim - kFirstSpatialDim];
    if (follows_channels_last_kernel && resizing.from_corners && (to == from || to == 2 * from))
      factor.reset();
    geometry.axes[input.rank() - 1 - dim] = {
        .taps = taps_of(resizing.filter),
        .scale = scale_of(from, to, factor, resizing.from_corners && !is_nearest)};
  }
  return geometry;
}

}  // namespace

ResizeGeometry resize_geometry(const View& input, const Resizing& resizing, const Dims& out_sizes) {
  return geometry_of(input, resizing, out_sizes, cpu_uses_channels_last_kernel(input, out_sizes));
}

ResizeGeometry backward_geometry(const View& grad_in, const Resizing& resizing,
                                 const Dims& out_sizes) {
  if (resizing.filter == Filter::kCubic && grad_in.sizes == out_sizes) return {};
  return geometry_of(grad_in, resizing, out_sizes, /*is_channels_last_kernel=*/true);
}

}  // namespace pumice::ops
