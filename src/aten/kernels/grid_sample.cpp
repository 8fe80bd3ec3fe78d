// The operators behind torch.nn.functional.grid_sample.
#include "ops/grid_sample/grid_sample.h"

#include <ATen/native/GridSamplerUtils.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

// In the order of ATen's numbers for them.
constexpr std::array kFilters = {ops::Filter::kLinear, ops::Filter::kNearest, ops::Filter::kCubic};
constexpr std::array kPaddings = {ops::GridPadding::kZeros, ops::GridPadding::kBorder,
                                  ops::GridPadding::kReflection};

template <int kSpatialDims>
Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t mode, int64_t padding,
                    bool align_corners) {
  at::native::check_grid_sampler_common(input, grid);
  if constexpr (kSpatialDims == 2) {
    at::native::check_grid_sampler_2d(input, grid);
  } else {
    at::native::check_grid_sampler_3d(input, grid, mode);
  }
  TORCH_CHECK(mode >= 0 && mode < std::ssize(kFilters),
              "grid_sampler(): unknown interpolation mode ", mode);
  TORCH_CHECK(padding >= 0 && padding < std::ssize(kPaddings),
              "grid_sampler(): unknown padding mode ", padding);
  TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), "\"grid_sampler\" not implemented for '",
                              input.scalar_type(), "'");
  TORCH_CHECK(grid.scalar_type() == input.scalar_type(), "expected scalar type ",
              input.scalar_type(), " but found ", grid.scalar_type());

  at::DimVector sizes = {input.size(0), input.size(1)};
  sizes.append(grid.sizes().begin() + 1, grid.sizes().end() - 1);
  Tensor out = empty(sizes, input.options());
  ops::grid_sample(gpu_of(input), view_of(input), view_of(grid),
                   {kFilters[mode], kPaddings[padding], align_corners}, view_of(out));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "grid_sampler_2d", grid_sampler<2>);
  add_kernel(library, "grid_sampler_3d", grid_sampler<3>);
}

}  // namespace pumice::aten
