#include "ops/convolution/channels_last.h"

#include <numeric>

#include "gpu/base/arithmetic.h"
#include "ops/core/view_transforms.h"
#include "ops/gemm/operands/operand.h"

namespace pumice::ops {
namespace {

// A copy pays only with this many multiply-adds for each element copied, and its dispatch only with
// this many for each compute unit.
constexpr int64_t kMinMultiplyAddsPerElement = 32;
constexpr int64_t kMinMultiplyAddsPerUnit = int64_t{1} << 20;

// Padding may multiply the channels by this much, which allows three 16-bit channels to become 8.
constexpr int64_t kMaxGrowth = 3;

// Adjacent threads take this many vectors of channels before they move on to the next pixels.
constexpr int64_t kBandVectors = 4;

int64_t choose_pixel_width(const View& planes) {
  const int64_t widest = bytes_of(planes.dtype) == 1 ? 4 : max_vector_width(planes.dtype);
  for (const int64_t width : {8, 4}) {
    if (width <= widest && planes.sizes[3] % width == 0 && planes.has_aligned_vectors(3, width))
      return width;
  }
  return 1;
}

// Copies [group, image, channel, pixel] to a contiguous [group, image, spatial..., channel].
void copy_to_channels_last(Device& device, const View& planes, const View& out) {
  const DType bits = bits_of(planes.dtype);
  const int64_t pixel_width = choose_pixel_width(planes);
  const int64_t channel_vectors = out.sizes.back() / max_vector_width(bits);
  const int64_t band_vectors = std::gcd(channel_vectors, kBandVectors);
  const int64_t blocks = out.count() / (max_vector_width(bits) * pixel_width);
  Launch(device, "ops/convolution/channels_last.comp")
      .label("convolution_interleave")
      .define("PIXEL_WIDTH", pixel_width)
      .read("src", planes.as(bits))
      .write("dst", out.as(bits))
      .set_indices("src_strides", planes.strides)
      .set_index("channels", planes.sizes[2])
      .set_index("blocks", blocks)
      .set_divisor("band_vectors", band_vectors)
      .set_divisor("pixel_vectors", planes.sizes[3] / pixel_width)
      .set_divisor("bands", channel_vectors / band_vectors)
      .set_divisor("images", planes.sizes[1])
      .run_threads(blocks);
}

}  // namespace

ChannelsLastImages::ChannelsLastImages(Device& device, const View& grouped, int64_t multiply_adds,
                                       bool is_pointwise)
    : view_(grouped) {
  if (multiply_adds < kMinMultiplyAddsPerUnit * device.capabilities().compute_units ||
      multiply_adds < kMinMultiplyAddsPerElement * grouped.count() ||
      has_whole_vectors(grouped, 2)) {
    return;
  }
  const View planes = folded(grouped, 3);
  const int64_t channels = round_up(grouped.sizes[2], max_vector_width(grouped.dtype));
  if (planes.rank() != 4 || channels > kMaxGrowth * grouped.sizes[2] ||
      (is_pointwise && has_whole_vectors(planes, 3))) {
    return;
  }
  Dims sizes = grouped.sizes;
  sizes.erase(2);
  sizes.push_back(channels);
  const View& copy = copy_.emplace(device, grouped.dtype, sizes).view();
  copy_to_channels_last(device, planes, copy);
  view_ = moved(copy, copy.rank() - 1, 2);
}

}  // namespace pumice::ops
