#include "ops/convolution/upsampled/upsampled.h"

#include "ops/convolution/intermediates.h"
#include "ops/core/view_transforms.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMaxWindow = 3;
constexpr int64_t kVectorWidth = 4;

// With fewer channels, storing the products takes longer than the arithmetic that is saved.
constexpr int64_t kMinChannelsOnMatrixUnits = 128;
constexpr int64_t kMinChannels = 64;

// A band of blocks reads one more row of pixels than it has rows.
constexpr int64_t kMinChunkRows = 8;

int64_t max_chunk_rows(const Device& device, const View& weight, int64_t width) {
  const int64_t pixel_products = weight.count() / weight.sizes[1];
  return max_intermediate_bytes(device) /
         (width * pixel_products * bytes_of(computed_as(weight.dtype)));
}

// A block is the 2x2 outputs whose windows start in one original pixel, and is numbered as that is.
struct Blocks {
  int64_t first;
  int64_t count;
};

Blocks blocks_along(const Convolution& convolution, const View& out, int axis) {
  const int64_t padding = convolution.padding[axis];
  const int64_t before = divide_up(padding, 2);
  return {-before, divide_up(out.sizes[2 + axis] + 2 * before - padding, 2)};
}

// Computes a band of the rows of blocks, in all the images of `original` and `out`.
void convolve_band(Device& device, const Convolution& convolution, const View& original,
                   const Blocks& band, const Scratch& scratch, const View& out) {
  const View& weight = convolution.weight;
  const int64_t first_row = std::max<int64_t>(band.first, 0);
  const int64_t rows = std::min(band.first + band.count + 1, original.sizes[2]) - first_row;
  const View pixels = folded(moved(original.narrowed(2, first_row, rows), 1, 3), 0, 2);
  const View taps = moved(folded(weight, 2), 2, 0);
  const View products = View::contiguous(scratch.view().data, scratch.view().dtype,
                                         {taps.sizes[0], pixels.sizes[0], weight.sizes[0]});
  run_gemm(device, {.a = {pixels.broadcast_to({taps.sizes[0], pixels.sizes[0], pixels.sizes[1]})},
                    .b = {taps},
                    .k = weight.sizes[1],
                    .out = {products}});

  const Blocks across = blocks_along(convolution, out, 1);
  const Dims loops{weight.sizes[0] / kVectorWidth, across.count, band.count, out.sizes[0]};
  Launch launch(device, "ops/convolution/upsampled/sum_taps.comp");
  launch.label("convolution_upsampled")
      .compute_in(out.dtype)
      .define("VECTOR_WIDTH", kVectorWidth)
      .define_list("WINDOW_SIZES", weight.sizes.from(2))
      .read("products", products)
      .write("dst", out)
      .allow_fusion()
      .set_divisors("loops", loops)
      .set_index("count", loops.product())
      .set_index("tap_stride", products.strides[0])
      .set_ints("first_pixel", Dims{band.first - first_row, across.first})
      .set_ints("pixel_sizes", Dims{rows, original.sizes[3]})
      .set_ints("first_output", Dims{2 * band.first + convolution.padding[0],
                                     2 * across.first + convolution.padding[1]})
      .set_ints("output_sizes", out.sizes.from(2));
  if (const std::optional<View>& bias = convolution.bias) {
    launch.read("bias", *bias).set_index("bias_stride", bias->strides[0]);
  }
  launch.run_threads(loops.product());
}

}  // namespace

bool can_skip_upsampling(const Device& device, const Convolution& convolution,
                         const Dims& original) {
  const View& input = convolution.input;
  const View& weight = convolution.weight;
  if (original.size() != 4 ||
      input.sizes != Dims{original[0], original[1], 2 * original[2], 2 * original[3]} ||
      !is_float(input.dtype) || convolution.is_transposed || convolution.groups != 1 ||
      convolution.stride.product() != 1 || convolution.dilation.product() != 1) {
    return false;
  }
  for (const int axis : {0, 1}) {
    const int64_t window = weight.sizes[2 + axis];
    if (window > kMaxWindow || convolution.padding[axis] >= window) return false;
  }
  const gpu::Capabilities& capabilities = device.capabilities();
  const bool has_matrix_units =
      bytes_of(input.dtype) == 2 && capabilities.matrix_shape(DType::kFloat16);
  return original[1] >= (has_matrix_units ? kMinChannelsOnMatrixUnits : kMinChannels) &&
         weight.sizes[0] % std::max(kVectorWidth, max_vector_width(input.dtype)) == 0 &&
         folded(weight, 2).rank() == 3 &&
         max_chunk_rows(device, weight, original[3]) >= kMinChunkRows;
}

void convolve_upsampled(Device& device, const Convolution& convolution, const View& original,
                        const View& out) {
  const View& weight = convolution.weight;
  const int64_t batch = original.sizes[0];
  const int64_t height = original.sizes[2];
  const int64_t most = max_chunk_rows(device, weight, original.sizes[3]);
  const Blocks down = blocks_along(convolution, out, 0);

  // A chunk is some whole images, or a band of one.
  const int64_t images = even_chunk(batch, std::max<int64_t>(most / height, 1));
  const int64_t band = most >= height ? down.count : even_chunk(down.count, most - 1);
  const Scratch scratch(
      device, computed_as(out.dtype),
      {weight.count() / weight.sizes[1], images, std::min(band + 1, height), original.sizes[3]});
  for (int64_t image = 0; image < batch; image += images) {
    const int64_t count = std::min(images, batch - image);
    for (int64_t row = 0; row < down.count; row += band) {
      convolve_band(device, convolution, original.narrowed(0, image, count),
                    {down.first + row, std::min(band, down.count - row)}, scratch,
                    out.narrowed(0, image, count));
    }
  }
}

}  // namespace pumice::ops
