#include "ops/convolution/implicit_gemm.h"

#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {
namespace {

bool is_channels_last(const View& images) { return images.strides[2] == 1 && images.sizes[2] > 1; }

Im2col pointwise_im2col_of(const View& images, bool is_transposed) {
  const Dims ones = Dims::filled(images.rank() - 3, 1);
  return {.window = ones,
          .stride = ones,
          .padding = Dims::filled(ones.size(), 0),
          .dilation = ones,
          .output_sizes = images.sizes.from(3),
          .is_transposed = is_transposed};
}

Im2col im2col_of(const View& images, const View& weight, const WindowGeometry& geometry,
                 const View& out, bool is_transposed) {
  return {.window = weight.sizes.from(3),
          .stride = geometry.stride,
          .padding = geometry.padding,
          .dilation = geometry.dilation,
          .output_sizes = out.sizes.from(3),
          .channels_are_innermost = is_channels_last(images),
          .is_transposed = is_transposed,
          .padding_value = geometry.padding_value};
}

// A pointwise (1x1) convolution needs fewer dimensions, and its input may be a plain matrix.
GemmOperand operand_of(const View& images, const Im2col& im2col) {
  if (!im2col.is_pointwise_on(images.sizes.from(3))) return {images, im2col};
  const int last = images.rank() - 1;
  const View matrix = folded(moved(images, 2, last), 1, last - 1);
  if (matrix.rank() == 3) return {im2col.is_transposed ? matrix.transposed(1, 2) : matrix};
  const View planes = folded(images, 3);
  return {planes, pointwise_im2col_of(planes, im2col.is_transposed)};
}

// A weight whose channels and taps are in the order in which im2col of `images` walks K.
class OrderedWeight {
 public:
  OrderedWeight(const View& weight, const View& images)
      : channel_dim_(is_channels_last(images) ? weight.rank() - 1 : 2),
        channels_(images.sizes[2]),
        view_(moved(weight, 2, channel_dim_)) {}

  const View& view() const { return view_; }
  bool lacks_channels() const { return view_.sizes[channel_dim_] < channels_; }

  // Returns dense scratch in that order, with room for the padding channels of the images.
  Scratch make_scratch(Device& device) const {
    Dims sizes = view_.sizes;
    sizes[channel_dim_] = channels_;
    return {device, view_.dtype, sizes};
  }

  View unpadded(const Scratch& scratch) const {
    return scratch.view().narrowed(channel_dim_, 0, view_.sizes[channel_dim_]);
  }

 private:
  int channel_dim_;
  int64_t channels_;
  View view_;
};

// Pixels are the GEMM's M if the output is channels-last, and its N otherwise.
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

void implicit_gemm_fprop(Device& device, const View& images, const View& weight,
                         const std::optional<View>& bias, const WindowGeometry& geometry,
                         const View& out) {
  const OrderedWeight ordered(weight, images);
  View filters = folded(ordered.view(), 2);
  std::optional<Scratch> reordered;
  if (filters.rank() != 3 || ordered.lacks_channels()) {
    reordered = ordered.make_scratch(device);
    if (ordered.lacks_channels()) fill(device, reordered->view(), 0);
    copy(device, ordered.view(), ordered.unpadded(*reordered));
    filters = folded(reordered->view(), 2);
  }
  const bool pixels_are_rows = is_channels_last(out);
  const GemmOperand weights{filters};
  const GemmOperand windows = operand_of(images, im2col_of(images, weight, geometry, out, false));
  run_gemm(device, {.a = pixels_are_rows ? windows : weights,
                    .b = pixels_are_rows ? weights : windows,
                    .k = filters.sizes[2],
                    .out = output_of(out, bias, pixels_are_rows)});
}

void implicit_gemm_wgrad(Device& device, const View& images, const View& gradient,
                         const WindowGeometry& geometry, const View& weight_gradient) {
  const OrderedWeight ordered(weight_gradient, images);
  std::optional<Scratch> padded;
  if (ordered.lacks_channels()) padded = ordered.make_scratch(device);
  run_gemm(device,
           {.a = operand_of(gradient, pointwise_im2col_of(gradient, true)),
            .b = operand_of(images, im2col_of(images, weight_gradient, geometry, gradient, true)),
            .k = gradient.sizes[1] * gradient.sizes.from(3).product(),
            .out = {folded(padded ? padded->view() : ordered.view(), 2)}});
  if (padded) copy(device, ordered.unpadded(*padded), ordered.view());
}

}  // namespace pumice::ops
