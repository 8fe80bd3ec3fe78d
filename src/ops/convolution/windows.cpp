#include "ops/convolution/windows.h"

#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/product.h"

namespace pumice::ops {
namespace {

bool is_channels_last(const View& images) { return images.strides[2] == 1 && images.sizes[2] > 1; }

Patches pixels_of(const View& images, bool is_transposed) {
  const Dims ones = Dims::filled(images.rank() - 3, 1);
  return {.window = ones,
          .stride = ones,
          .padding = Dims::filled(ones.size(), 0),
          .dilation = ones,
          .output_sizes = images.sizes.from(3),
          .is_transposed = is_transposed};
}

Patches patches_of(const View& images, const View& weight, const Placement& placement,
                   const View& out, bool is_transposed) {
  return {.window = weight.sizes.from(3),
          .stride = placement.stride,
          .padding = placement.padding,
          .dilation = placement.dilation,
          .output_sizes = out.sizes.from(3),
          .channels_are_innermost = is_channels_last(images),
          .is_transposed = is_transposed};
}

// Windows that are the pixels themselves need fewer dimensions, and may be a plain matrix.
Factor factor_of(const View& images, const Patches& patches) {
  if (!patches.are_pixels_of(images.sizes.from(3))) return {images, patches};
  const int last = images.rank() - 1;
  const View matrix = folded(moved(images, 2, last), 1, last - 1);
  if (matrix.rank() == 3) return {patches.is_transposed ? matrix.transposed(1, 2) : matrix};
  const View planes = folded(images, 3);
  return {planes, pixels_of(planes, patches.is_transposed)};
}

// A weight with its channels and taps in the order that the windows of `images` have them.
class OrderedWeight {
 public:
  OrderedWeight(const View& weight, const View& images)
      : channel_dim_(is_channels_last(images) ? weight.rank() - 1 : 2),
        channels_(images.sizes[2]),
        view_(moved(weight, 2, channel_dim_)) {}

  const View& view() const { return view_; }
  bool lacks_channels() const { return view_.sizes[channel_dim_] < channels_; }

  // Dense, and with all the channels of the images.
  Scratch make_scratch(Device& device) const {
    Dims sizes = view_.sizes;
    sizes[channel_dim_] = channels_;
    return {device, view_.dtype, sizes};
  }

  View part_of(const Scratch& scratch) const {
    return scratch.view().narrowed(channel_dim_, 0, view_.sizes[channel_dim_]);
  }

 private:
  int channel_dim_;
  int64_t channels_;
  View view_;
};

// Pixels are rows if the filters are neighbours in memory, and columns otherwise.
Output output_of(const View& out, const std::optional<View>& bias, bool pixels_are_rows) {
  const int last = out.rank() - 1;
  Output output{pixels_are_rows ? folded(moved(out, 2, last), 1, last - 1)
                                : folded(moved(out, 2, 1), 2)};
  if (pixels_are_rows) output.row_rank = output.view.rank() - 2;
  if (bias) {
    View addend = *bias;
    while (addend.rank() < output.view.rank()) addend = addend.unsqueezed(pixels_are_rows ? 1 : 2);
    output.epilogue.addend = addend.broadcast_to(output.view.sizes);
  }
  return output;
}

}  // namespace

void multiply_windows(Device& device, const View& images, const View& weight,
                      const std::optional<View>& bias, const Placement& placement,
                      const View& out) {
  const OrderedWeight ordered(weight, images);
  View filters = folded(ordered.view(), 2);
  std::optional<Scratch> reordered;
  if (filters.rank() != 3 || ordered.lacks_channels()) {
    reordered = ordered.make_scratch(device);
    if (ordered.lacks_channels()) fill(device, reordered->view(), 0);
    copy(device, ordered.view(), ordered.part_of(*reordered));
    filters = folded(reordered->view(), 2);
  }
  const bool pixels_are_rows = is_channels_last(out);
  Product product{.a = {filters},
                  .b = factor_of(images, patches_of(images, weight, placement, out, false)),
                  .depth = filters.sizes[2],
                  .out = output_of(out, bias, pixels_are_rows)};
  if (pixels_are_rows) std::swap(product.a, product.b);
  multiply(device, product);
}

void correlate_windows(Device& device, const View& images, const View& gradient,
                       const Placement& placement, const View& weight_gradient) {
  const OrderedWeight ordered(weight_gradient, images);
  std::optional<Scratch> padded;
  if (ordered.lacks_channels()) padded = ordered.make_scratch(device);
  multiply(device,
           {.a = factor_of(gradient, pixels_of(gradient, true)),
            .b = factor_of(images, patches_of(images, weight_gradient, placement, gradient, true)),
            .depth = gradient.sizes[1] * gradient.sizes.from(3).product(),
            .out = {folded(padded ? padded->view() : ordered.view(), 2)}});
  if (padded) copy(device, ordered.part_of(*padded), ordered.view());
}

}  // namespace pumice::ops
