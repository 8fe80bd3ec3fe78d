// Convolution as an implicit matrix product: the filters of a group, times the input's windows.
#include "ops/convolution/convolution.h"

#include "ops/convolution/depthwise.h"
#include "ops/elementwise/elementwise.h"
#include "ops/matrix/product.h"

namespace pumice::ops {
namespace {

// Dimensions first to last as one, if their strides allow.
std::optional<View> merged(View view, int first, int last) {
  for (int dim = last; dim > first; --dim) {
    if (view.sizes[dim] > 1) {
      const bool is_nested = view.strides[dim - 1] == view.strides[dim] * view.sizes[dim];
      if (view.sizes[dim - 1] > 1 && !is_nested) return std::nullopt;
      view.strides[dim - 1] = view.strides[dim];
    }
    view.sizes[dim - 1] *= view.sizes[dim];
    view = view.selected(dim, 0);
  }
  return view;
}

View moved(View view, int from, int to) {
  const int64_t size = view.sizes[from];
  const int64_t stride = view.strides[from];
  view = view.selected(from, 0);
  view.sizes.insert(to, size);
  view.strides.insert(to, stride);
  return view;
}

// Splits a dimension of channels into groups, which become a new first dimension.
View grouped(const View& whole, int dim, int64_t groups) {
  const int64_t channels = whole.sizes[dim] / groups;
  View view = whole.narrowed(dim, 0, channels).unsqueezed(0);
  view.sizes[0] = groups;
  view.strides[0] = channels * whole.strides[dim];
  return view;
}

// [group, filter, k]. A weight whose strides do not run in the order of k is copied.
View filters_of(Device& device, const Convolution& convolution, bool channels_are_innermost,
                std::optional<Scratch>& reordered) {
  const int last = convolution.weight.rank() - 1;
  const View weight =
      channels_are_innermost ? moved(convolution.weight, 1, last) : convolution.weight;
  std::optional<View> filters = merged(weight, 1, last);
  if (!filters) {
    copy(device, weight, reordered.emplace(device, weight.dtype, weight.sizes).view());
    filters = merged(reordered->view(), 1, last);
  }
  return grouped(filters.value(), 0, convolution.groups);
}

Factor windows_of(const Convolution& convolution, const View& out, bool channels_are_innermost) {
  const View images = grouped(convolution.input, 1, convolution.groups);
  const Patches patches{.window = convolution.weight.sizes.from(2),
                        .stride = convolution.stride,
                        .padding = convolution.padding,
                        .dilation = convolution.dilation,
                        .output_sizes = out.sizes.from(2),
                        .channels_are_innermost = channels_are_innermost};
  // Windows of one pixel each, which cover the image, may be a plain matrix already.
  if (patches.window.product() == 1 && patches.stride.product() == 1 &&
      patches.output_sizes == images.sizes.from(3)) {
    const int last = images.rank() - 1;
    if (const std::optional<View> pixels = merged(moved(images, 2, last), 1, last - 1)) {
      return {*pixels};
    }
  }
  return {images, patches};
}

// [group, pixel of any image, filter], for a channels-last output.
std::optional<View> by_pixel(const View& grouped_out) {
  const int last = grouped_out.rank() - 1;
  if (grouped_out.strides[2] != 1 || grouped_out.sizes[2] == 1) return std::nullopt;
  return merged(moved(grouped_out, 2, last), 1, last - 1);
}

// [group, filter, image, pixel], or three dimensions where the last two merge.
std::optional<View> by_filter(const View& grouped_out) {
  const std::optional<View> view = merged(moved(grouped_out, 2, 1), 3, grouped_out.rank() - 1);
  return view ? merged(*view, 2, 3).value_or(*view) : view;
}

}  // namespace

void convolve(Device& device, const Convolution& convolution, const View& out) {
  if (out.count() == 0) return;
  if (is_depthwise(convolution)) return convolve_depthwise(device, convolution, out);

  const View grouped_out = grouped(out, 1, convolution.groups);
  const std::optional<View> pixel_rows = by_pixel(grouped_out);
  const std::optional<View> matrix = pixel_rows ? pixel_rows : by_filter(grouped_out);
  if (!matrix) {
    const Scratch dense(device, out.dtype, out.sizes);
    convolve(device, convolution, dense.view());
    return copy(device, dense.view(), out);
  }

  const bool is_channels_last = pixel_rows.has_value();
  std::optional<Scratch> reordered;
  Product product{.a = {filters_of(device, convolution, is_channels_last, reordered)},
                  .b = windows_of(convolution, out, is_channels_last),
                  .depth = convolution.weight.sizes.from(1).product(),
                  .out = *matrix};
  if (is_channels_last) std::swap(product.a, product.b);
  if (convolution.bias) {
    View bias = grouped(*convolution.bias, 0, convolution.groups);
    while (bias.rank() < matrix->rank()) bias = bias.unsqueezed(is_channels_last ? 1 : 2);
    product.epilogue.addend = bias.broadcast_to(matrix->sizes);
  }
  multiply(device, product);
}

}  // namespace pumice::ops
