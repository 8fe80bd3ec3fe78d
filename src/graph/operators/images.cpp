// Pooling, resizing and grid_sample. Each keeps the layout of its input.
#include "graph/operators/call.h"
#include "graph/operators/table.h"
#include "ops/image/grid_sample/grid_sample.h"
#include "ops/image/pooling/pooling.h"
#include "ops/image/upsample/upsample.h"

namespace pumice::graph {
namespace {

using ops::Filter;
using ops::Windows;

// A result that differs from the call's first argument only in the last `axes` sizes.
View resized_result(Call& call, int axes, size_t result = 0) {
  const View input = call.first();
  const int others = input.rank() - axes;
  const View out = call.result_in(ops::order_of(input), result);
  call.expect((others == 1 || others == 2) && input.count() > 0 &&
                  std::equal(input.sizes.begin(), input.sizes.begin() + others, out.sizes.begin()),
              "its result does not match its input");
  call.expect(out.dtype == (result == 0 ? input.dtype : DType::kInt64), "it changes the dtype");
  return out;
}

// `input` and `pooled` are the sizes on each side of the forward pass.
Windows windows_of(const Call& call, int axes, const Dims& input, const Dims& pooled) {
  if (!call.has("kernel_size")) return Windows::adaptive(axes);
  const Dims sizes = call.per_axis("kernel_size", axes, 1);
  const Windows windows = Windows::sliding(
      sizes, call.integers("stride").empty() ? sizes : call.per_axis("stride", axes, 1),
      call.per_axis("padding", axes, 0),
      call.has("dilation") ? call.per_axis("dilation", axes, 1) : Dims::filled(axes, 1));
  for (int axis = 0; axis < axes; ++axis) {
    const int dim = input.size() - axes + axis;
    const int64_t extent = windows.dilations[axis] * (sizes[axis] - 1) + 1;
    call.expect(2 * windows.padding[axis] <= extent &&
                    (pooled[dim] - 1) * windows.strides[axis] < input[dim] + windows.padding[axis],
                "its windows do not match its sizes");
  }
  return windows;
}

ops::Averaging averaging_of(const Call& call) {
  ops::Averaging averaging{call.has("count_include_pad") && call.flag("count_include_pad")};
  if (call.has("divisor_override")) averaging.divisor = call.integer("divisor_override");
  return averaging;
}

void add_pooling(Operators& table, int axes) {
  table.add(concat("max_pool", axes, "d_with_indices adaptive_max_pool", axes, 'd'),
            [=](Call& call) {
              const View out = resized_result(call, axes);
              std::optional<View> indices;
              if (call.is_used(1)) indices = resized_result(call, axes, 1);
              call.expect(!indices || indices->sizes == out.sizes, "its results differ in size");
              ops::max_pool(call.device(), call.first(),
                            windows_of(call, axes, call.first().sizes, out.sizes), out, indices);
            });
  table.add(concat("avg_pool", axes, "d _adaptive_avg_pool", axes, 'd'), [=](Call& call) {
    const View out = resized_result(call, axes);
    ops::average_pool(call.device(), call.first(),
                      windows_of(call, axes, call.first().sizes, out.sizes), averaging_of(call),
                      out);
  });

  const auto max_backward = [=](Call& call) {
    const View out = resized_result(call, axes);
    ops::max_pool_gradient(call.device(), call.first(), call.tensor("indices"),
                           windows_of(call, axes, out.sizes, call.first().sizes), out);
  };
  const auto average_backward = [=](Call& call) {
    const View out = resized_result(call, axes);
    ops::average_pool_gradient(call.device(), call.first(),
                               windows_of(call, axes, out.sizes, call.first().sizes),
                               averaging_of(call), out);
  };
  table.add(concat("max_pool", axes, "d_with_indices_backward"), max_backward, kNotExported);
  table.add(concat("avg_pool", axes, "d_backward _adaptive_avg_pool", axes, "d_backward"),
            average_backward, kNotExported);
}

// The overloads name their scale factors in three ways.
ops::Resizing with_arguments(const Call& call, ops::Resizing resizing) {
  if (call.has("align_corners")) resizing.from_corners = call.flag("align_corners");
  const int axes = call.first().rank() - 2;
  if (call.has("scale_factors")) {
    const std::vector<Scalar> factors = call.scalars("scale_factors");
    call.expect(std::ssize(factors) == axes, "it has the wrong number of scale factors");
    for (int axis = 0; axis < axes; ++axis) resizing.scale_factors[axis] = factors[axis].real();
  }
  constexpr std::array kKeys{"scales_d", "scales_h", "scales_w"};
  for (int axis = 0; axis < axes; ++axis) {
    const char* key = axes == 1 ? "scales" : kKeys[kKeys.size() - axes + axis];
    if (call.has(key)) resizing.scale_factors[axis] = call.real(key);
  }
  return resizing;
}

void add_resize(Operators& table, const std::string& name, int axes,
                const ops::Resizing& resizing) {
  const auto plan_of = [=](decltype(&ops::upsample) resize) {
    return [=](Call& call) {
      const View out = resized_result(call, axes);
      call.expect(out.rank() == axes + 2, "its input has no batch");
      resize(call.device(), call.first(), with_arguments(call, resizing), out);
    };
  };
  table.add(name + ".vec", plan_of(ops::upsample));
  table.add(name, plan_of(ops::upsample));
  table.add(name + "_backward", plan_of(ops::upsample_gradient), kNotExported);
}

void grid_sample(Call& call) {
  // In the order of ATen's numbers for them.
  constexpr std::array kFilters{Filter::kLinear, Filter::kNearest, Filter::kCubic};
  const View input = call.first();
  const View grid = call.tensor("grid");
  const int axes = input.rank() - 2;
  call.expect((axes == 2 || axes == 3) && grid.rank() == input.rank() && input.count() > 0 &&
                  grid.sizes[0] == input.sizes[0] && grid.sizes.back() == axes &&
                  is_float(input.dtype) && grid.dtype == input.dtype,
              "its grid does not match its input");
  const View out = resized_result(call, axes);
  call.expect(std::equal(out.sizes.begin() + 2, out.sizes.end(), grid.sizes.begin() + 1),
              "its result does not match its grid");
  const int64_t mode = call.integer("interpolation_mode");
  const int64_t padding = call.integer("padding_mode");
  call.expect(mode >= 0 && mode < (axes == 2 ? 3 : 2) && padding >= 0 &&
                  padding <= static_cast<int>(ops::GridPadding::kReflection),
              "it has an unknown mode");
  ops::grid_sample(
      call.device(), input, grid,
      {kFilters[mode], static_cast<ops::GridPadding>(padding), call.flag("align_corners")}, out);
}

}  // namespace

void add_images(Operators& table) {
  add_pooling(table, 2);
  add_pooling(table, 3);
  constexpr std::array kLinear{"linear1d", "bilinear2d", "trilinear3d"};
  for (int axes = 1; axes <= 3; ++axes) {
    add_resize(table, concat("upsample_nearest", axes, 'd'), axes, {Filter::kNearest, true});
    add_resize(table, concat("_upsample_nearest_exact", axes, 'd'), axes, {Filter::kNearest});
    add_resize(table, concat("upsample_", kLinear[axes - 1]), axes, {Filter::kLinear});
  }
  add_resize(table, "upsample_bicubic2d", 2, {Filter::kCubic});
  table.add("grid_sampler_2d grid_sampler_3d", grid_sample);
}

}  // namespace pumice::graph
