#include "ops/image/deform_conv/deform_conv.h"

#include <utility>

#include "ops/convolution/intermediates.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/matmul.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr int64_t kChannelsPerThread = 16;  // channels that share a thread's sample position
constexpr int64_t kOperationsPerSample = 16;

// Whole images, or a range of one image's output pixels.
struct Chunk {
  int64_t first_image;
  int64_t images;
  int64_t first_pixel;
  int64_t pixels;

  int64_t count() const { return images * pixels; }

  // Its part of a contiguous output, as (filter, image, pixel).
  View of(const View& out) const {
    return folded(out, 2)
        .narrowed(0, first_image, images)
        .narrowed(2, first_pixel, pixels)
        .transposed(0, 1);
  }

  // The same dimensions for a matrix of (filter, pixel of the chunk).
  View by_image(const View& matrix) const { return grouped(matrix, 1, images).transposed(0, 1); }
};

// Calls work(chunk, columns, products) with two wide matrices, which have a column for each pixel
// of the chunk, and a row for each tap of each channel, or for each filter.
template <class Work>
void for_each_chunk(Device& device, const DeformableConvolution& convolution, const View& out,
                    Work work) {
  const DType wide = computed_as(out.dtype);
  const int64_t taps = convolution.weight.sizes.from(1).product() * convolution.groups;
  const int64_t rows = taps + out.sizes[1];
  const int64_t batch = out.sizes[0];
  const int64_t plane = out.sizes.from(2).product();
  const int64_t most =
      std::max<int64_t>(max_intermediate_bytes(device) / bytes_of(wide) / rows / 4 * 4, 4);
  const int64_t pixels = even_chunk(plane, most);
  const int64_t images = even_chunk(batch, std::max<int64_t>(most / plane, 1));
  const Scratch scratch(device, wide, {rows, round_up(images * pixels, max_vector_width(wide))});
  for (int64_t image = 0; image < batch; image += images) {
    for (int64_t pixel = 0; pixel < plane; pixel += pixels) {
      const Chunk chunk{image, std::min(images, batch - image), pixel,
                        std::min(pixels, plane - pixel)};
      const View both = scratch.view().narrowed(1, 0, chunk.count());
      work(chunk, both.narrowed(0, 0, taps), both.narrowed(0, taps, out.sizes[1]));
    }
  }
}

// Binds what both directions share, and dispatches. The caller binds the buffer of `columns`.
void run_on_samples(Launch& launch, const DeformableConvolution& convolution, const Chunk& chunk,
                    const View& columns) {
  const View& input = convolution.input;
  const int64_t channels = input.sizes[1] / convolution.offset_groups;
  const Dims window = convolution.weight.sizes.from(2);
  const Dims loops{chunk.pixels, chunk.images, window.product(),
                   divide_up(channels, kChannelsPerThread), convolution.offset_groups};
  launch.compute_in(input.dtype)
      .define("CHANNELS_PER_THREAD", kChannelsPerThread)
      .define("HAS_MASK", convolution.mask.has_value())
      .read("image", input)
      .read("offsets", convolution.offset)
      .set_indices("image_strides", input.strides)
      .set_indices("offset_strides", convolution.offset.strides)
      .set_ints("sides", input.sizes.from(2))
      .set_ints("stride", convolution.stride)
      .set_ints("padding", convolution.padding)
      .set_ints("dilation", convolution.dilation)
      .set_divisor("window_width", window[1])
      .set_divisor("output_width", convolution.offset.sizes[3])
      .set_divisors("loops", loops)
      .set_index("first_image", chunk.first_image)
      .set_index("first_pixel", chunk.first_pixel)
      .set_index("group_channels", channels)
      .set_index("column_stride", columns.strides[0]);
  if (convolution.mask) {
    launch.read("mask", *convolution.mask).set_indices("mask_strides", convolution.mask->strides);
  }
  launch.arithmetic(columns.count() * kOperationsPerSample).run_threads(loops.product());
}

void im2col(Device& device, const DeformableConvolution& convolution, const Chunk& chunk,
            const View& columns) {
  Launch launch(device, "ops/image/deform_conv/deformable_im2col.comp");
  launch.write("columns", columns);
  run_on_samples(launch, convolution, chunk, columns);
}

// Adds what the gradient of the columns gives to those of the input, the offset and the mask.
void col2im(Device& device, const DeformableConvolution& convolution, const Chunk& chunk,
            const View& columns, const DeformableGradients& sums) {
  Launch launch(device, "ops/image/deform_conv/deformable_col2im.comp");
  launch.read("columns", columns)
      .atomic("image_grad", sums.input)
      .atomic("offset_grad", sums.offset)
      .set_index("output_pixels", sums.offset.sizes.from(2).product());
  if (sums.mask) launch.atomic("mask_grad", *sums.mask);
  run_on_samples(launch, convolution, chunk, columns);
}

// A wide, contiguous copy of the weight, as a matrix for each group.
class WideWeight {
 public:
  WideWeight(Device& device, const DeformableConvolution& convolution)
      : scratch_(device, computed_as(convolution.weight.dtype), convolution.weight.sizes),
        groups_(convolution.groups) {
    copy(device, convolution.weight, scratch_.view());
  }

  View matrices() const { return grouped(folded(scratch_.view(), 1), 0, groups_); }

 private:
  Scratch scratch_;
  int64_t groups_;
};

// Where a gradient is summed, from zero: in place, or for a 16-bit type in a wide copy.
class WideSum {
 public:
  WideSum(Device& device, const View& result) : device_(device), result_(result) {
    const DType wide = computed_as(result.dtype);
    if (wide != result.dtype) wide_.emplace(device, wide, result.sizes);
    fill(device, view(), 0);
  }

  const View& view() const { return wide_ ? wide_->view() : result_; }

  void finish() const {
    if (wide_) copy(device_, wide_->view(), result_);
  }

 private:
  Device& device_;
  View result_;
  std::optional<Scratch> wide_;
};

std::string text_of(const Dims& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += concat(text.empty() ? "" : ", ", size);
  return concat("[", text, "]");
}

void check_sizes(const char* name, const View& view, const Dims& sizes) {
  if (view.sizes == sizes) return;
  fail("deform_conv2d(): expected ", name, " of sizes ", text_of(sizes), ", but got ",
       text_of(view.sizes));
}

int64_t output_side(const DeformableConvolution& convolution, int axis) {
  const int64_t window = convolution.weight.sizes[2 + axis];
  const int64_t stride = convolution.stride[axis];
  const int64_t padding = convolution.padding[axis];
  const int64_t dilation = convolution.dilation[axis];
  expect(window > 0 && stride > 0 && dilation > 0 && padding >= 0,
         "deform_conv2d(): the window, stride and dilation must be positive, and the padding must "
         "not be negative");
  const auto fits = [](int64_t number) { return std::in_range<int32_t>(number); };
  expect(fits(window) && fits(stride) && fits(dilation) && fits(padding) &&
             fits(convolution.input.sizes[2 + axis] + 2 * padding + stride),
         "deform_conv2d(): the image, window, stride, dilation or padding is too large");
  // As in torchvision, the quotient is rounded towards zero.
  const int64_t side =
      (convolution.input.sizes[2 + axis] + 2 * padding - dilation * (window - 1) - 1) / stride + 1;
  expect(side > 0, "deform_conv2d(): Calculated output size too small");
  return side;
}

}  // namespace

Dims DeformableConvolution::output_sizes() const {
  expect(input.rank() == 4 && weight.rank() == 4, "deform_conv2d(): expected 4D input and weight");
  const int64_t batch = input.sizes[0];
  const int64_t channels = input.sizes[1];
  const int64_t filters = weight.sizes[0];
  expect(groups > 0 && groups <= channels && weight.sizes[1] * groups == channels &&
             filters % groups == 0,
         "deform_conv2d(): the input's channels and the weight do not divide into the same groups");
  expect(offset_groups > 0 && channels % offset_groups == 0,
         "deform_conv2d(): the input's channels do not divide into the offset's groups");
  const int64_t rows = output_side(*this, 0);
  const int64_t columns = output_side(*this, 1);
  const int64_t samples = offset_groups * weight.sizes.from(2).product();
  check_sizes("an offset", offset, {batch, 2 * samples, rows, columns});
  if (mask) check_sizes("a mask", *mask, {batch, samples, rows, columns});
  return {batch, filters, rows, columns};
}

void deform_conv(Device& device, const DeformableConvolution& convolution, const View& bias,
                 const View& out) {
  static constexpr ElementwiseOp kAddBias{"add_bias", 2, "a + b", ElementwiseOp::kReal};
  check_sizes("an output", out, convolution.output_sizes());
  check_sizes("a bias", bias, {out.sizes[1]});
  if (out.count() == 0) return;
  const int64_t groups = convolution.groups;
  const WideWeight weight(device, convolution);
  for_each_chunk(
      device, convolution, out, [&](const Chunk& chunk, const View& columns, const View& products) {
        im2col(device, convolution, chunk, columns);
        matmul(device, weight.matrices(), grouped(columns, 0, groups),
               grouped(products, 0, groups));
        elementwise(device, kAddBias, products.dtype,
                    {chunk.by_image(products), bias.unsqueezed(1).unsqueezed(2)}, chunk.of(out));
      });
}

void deform_conv_backward(Device& device, const DeformableConvolution& convolution,
                          const View& grad_out, const DeformableGradients& gradients) {
  static const Reduction& sum = reduction("sum");
  check_sizes("a gradient", grad_out, convolution.output_sizes());
  check_sizes("a bias", gradients.bias, {grad_out.sizes[1]});
  const WideSum input(device, gradients.input);
  const WideSum filters(device, gradients.weight);
  const WideSum offset(device, gradients.offset);
  std::optional<WideSum> mask;
  DeformableGradients sums{input.view(), filters.view(), offset.view(), {}, gradients.bias};
  if (gradients.mask) sums.mask = mask.emplace(device, *gradients.mask).view();

  if (grad_out.count() == 0) {
    fill(device, gradients.bias, 0);
  } else {
    const int64_t groups = convolution.groups;
    const WideWeight weight(device, convolution);
    const View weight_grad = grouped(folded(sums.weight, 1), 0, groups);
    const auto work = [&](const Chunk& chunk, const View& columns, const View& grad) {
      const View columns_by_group = grouped(columns, 0, groups);
      const View grad_by_group = grouped(grad, 0, groups);
      copy(device, chunk.of(grad_out), chunk.by_image(grad));
      im2col(device, convolution, chunk, columns);
      matmul(device, grad_by_group, columns_by_group.transposed(1, 2), weight_grad,
             {.addend = weight_grad});
      matmul(device, weight.matrices().transposed(1, 2), grad_by_group, columns_by_group);
      col2im(device, convolution, chunk, columns, sums);
    };
    for_each_chunk(device, convolution, grad_out, work);
    reduce(device, sum, computed_as(grad_out.dtype), grad_out, DimSet().set(0).set(2).set(3),
           {gradients.bias});
  }
  input.finish();
  filters.finish();
  offset.finish();
  if (mask) mask->finish();
}

}  // namespace pumice::ops
