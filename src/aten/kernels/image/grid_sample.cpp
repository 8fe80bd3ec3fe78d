// The operators behind torch.nn.functional.grid_sample.
#include "ops/image/grid_sample/grid_sample.h"

#include <ATen/Context.h>
#include <ATen/native/GridSamplerUtils.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

// In older releases of PyTorch this check takes the mode, to refuse bicubic. Newer ones support
// bicubic volumes on the CPU, and have dropped the argument.
template <class Grid>
void check_volume(const Tensor& input, const Grid& grid, int64_t mode) {
  if constexpr (requires { at::native::check_grid_sampler_3d(input, grid, mode); }) {
    at::native::check_grid_sampler_3d(input, grid, mode);
  } else {
    at::native::check_grid_sampler_3d(input, grid);
  }
}

template <int kSpatialDims>
ops::GridSampling checked_sampling(const Tensor& input, const Tensor& grid, int64_t mode,
                                   int64_t padding, bool align_corners) {
  at::native::check_grid_sampler_common(input, grid);
  if constexpr (kSpatialDims == 2) {
    at::native::check_grid_sampler_2d(input, grid);
  } else {
    check_volume(input, grid, mode);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), "\"grid_sampler\" not implemented for '",
                              input.scalar_type(), "'");
  TORCH_CHECK(grid.scalar_type() == input.scalar_type(), "expected scalar type ",
              input.scalar_type(), " but found ", grid.scalar_type());
  return ops::GridSampling::from_modes(mode, padding, align_corners);
}

at::DimVector sampled_sizes(const Tensor& input, const Tensor& grid) {
  at::DimVector sizes = {input.size(0), input.size(1)};
  sizes.append(grid.sizes().begin() + 1, grid.sizes().end() - 1);
  return sizes;
}

template <int kSpatialDims>
Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t mode, int64_t padding,
                    bool align_corners) {
  const auto sampling = checked_sampling<kSpatialDims>(input, grid, mode, padding, align_corners);
  Tensor out = empty(sampled_sizes(input, grid), input.options());
  ops::grid_sample(gpu_of(input), view_of(input), view_of(grid), sampling, view_of(out));
  return out;
}

template <int kSpatialDims>
std::tuple<Tensor, Tensor> grid_sampler_backward(const Tensor& grad, const Tensor& input,
                                                 const Tensor& grid, int64_t mode, int64_t padding,
                                                 bool align_corners, std::array<bool, 2> wanted) {
  const auto sampling = checked_sampling<kSpatialDims>(input, grid, mode, padding, align_corners);
  const at::DimVector sizes = sampled_sizes(input, grid);
  TORCH_CHECK(grad.sizes() == IntArrayRef(sizes), "grid_sampler(): expected grad_output to have ",
              "sizes ", IntArrayRef(sizes), ", but got ", grad.sizes());
  TORCH_CHECK(grad.scalar_type() == input.scalar_type(), "expected scalar type ",
              input.scalar_type(), " but found ", grad.scalar_type());
  Tensor grad_input;
  Tensor grad_grid;
  if (wanted[0]) {
    at::globalContext().alertNotDeterministic(kSpatialDims == 2 ? "grid_sampler_2d_backward"
                                                                : "grid_sampler_3d_backward");
    grad_input = empty(input.sizes(), input.options());
    ops::grid_sample_backward_input(gpu_of(input), view_of(grad), view_of(grid), sampling,
                                    view_of(grad_input));
  }
  if (wanted[1]) {
    grad_grid = empty(grid.sizes(), grid.options());
    ops::grid_sample_backward_grid(gpu_of(input), view_of(grad), view_of(input), view_of(grid),
                                   sampling, view_of(grad_grid));
  }
  return {std::move(grad_input), std::move(grad_grid)};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "grid_sampler_2d", grid_sampler<2>);
  add_kernel(library, "grid_sampler_3d", grid_sampler<3>);
  add_kernel(library, "grid_sampler_2d_backward", grid_sampler_backward<2>);
  add_kernel(library, "grid_sampler_3d_backward", grid_sampler_backward<3>);
}

}  // namespace pumice::aten
