#include "ops/convolution/images.h"

#include <numeric>

#include "gpu/base/arithmetic.h"
#include "ops/core/view_transforms.h"
#include "ops/gemm/factor.h"

namespace pumice::ops {
namespace {

// A copy is repaid by this many multiplications of each element, and its dispatch by this many on
// each compute unit.
constexpr int64_t kProductsPerElement = 32;
constexpr int64_t kProductsPerUnit = int64_t{1} << 20;

// Enough for three channels of 16 bits.
constexpr int64_t kMaxGrowth = 3;

// The runs of channels that neighbouring threads take, before they move on to the next pixels.
constexpr int64_t kBandRuns = 4;

int64_t choose_pixel_run(const View& planes) {
  const int64_t longest = bytes_of(planes.dtype) == 1 ? 4 : max_vector_width(planes.dtype);
  for (const int64_t run : {8, 4}) {
    if (run <= longest && planes.sizes[3] % run == 0 && planes.has_aligned_vectors(3, run))
      return run;
  }
  return 1;
}

// From [group, image, channel, pixel] to a contiguous [group, image, spatial..., channel].
void interleave(Device& device, const View& planes, const View& out) {
  const DType bits = bits_of(planes.dtype);
  const int64_t pixel_run = choose_pixel_run(planes);
  const int64_t channel_runs = out.sizes.back() / max_vector_width(bits);
  const int64_t band_runs = std::gcd(channel_runs, kBandRuns);
  const int64_t blocks = out.count() / (max_vector_width(bits) * pixel_run);
  Launch(device, "ops/convolution/interleave.comp")
      .label("convolution_interleave")
      .define("PIXEL_RUN", pixel_run)
      .read("src", planes.as(bits))
      .write("dst", out.as(bits))
      .set_indices("src_strides", planes.strides)
      .set_index("channels", planes.sizes[2])
      .set_index("blocks", blocks)
      .set_divisor("band_runs", band_runs)
      .set_divisor("pixel_runs", planes.sizes[3] / pixel_run)
      .set_divisor("bands", channel_runs / band_runs)
      .set_divisor("images", planes.sizes[1])
      .run_threads(blocks);
}

}  // namespace

Images::Images(Device& device, const View& grouped, int64_t products, bool are_read_as_pixels)
    : view_(grouped) {
  if (products < kProductsPerUnit * device.capabilities().compute_units ||
      products < kProductsPerElement * grouped.count() || has_whole_vectors(grouped, 2)) {
    return;
  }
  const View planes = folded(grouped, 3);
  const int64_t channels = round_up(grouped.sizes[2], max_vector_width(grouped.dtype));
  if (planes.rank() != 4 || channels > kMaxGrowth * grouped.sizes[2] ||
      (are_read_as_pixels && has_whole_vectors(planes, 3))) {
    return;
  }
  Dims sizes = grouped.sizes;
  sizes.erase(2);
  sizes.push_back(channels);
  const View& copy = copy_.emplace(device, grouped.dtype, sizes).view();
  interleave(device, planes, copy);
  view_ = moved(copy, copy.rank() - 1, 2);
}

}  // namespace pumice::ops
