#include "ops/convolution/depthwise.h"

namespace pumice::ops {
namespace {

// With more filters than this to a channel, the matrix engine is well enough used.
constexpr int64_t kMostFiltersToAChannel = 8;

// Larger windows are walked by a loop, which compiles quickly.
constexpr int64_t kMostUnrolledTaps = 49;

}  // namespace

bool is_depthwise(const Convolution& convolution) {
  return convolution.weight.sizes[1] == 1 &&
         convolution.weight.sizes[0] <= convolution.groups * kMostFiltersToAChannel;
}

void convolve_depthwise(Device& device, const Convolution& convolution, const View& out) {
  const View& input = convolution.input;
  const Dims window = convolution.weight.sizes.from(2);
  const int64_t filters = out.sizes[1];
  const int64_t widest = widest_run(out.dtype);
  const bool has_runs = filters == input.sizes[1] && filters % widest == 0 &&
                        input.has_aligned_runs(1, widest) && out.has_aligned_runs(1, widest);
  const int64_t run = has_runs ? widest : 1;

  Launch launch(device, "ops/convolution/depthwise.comp");
  launch.label("convolution_depthwise")
      .compute_in(out.dtype)
      .define("RUN", run)
      .define("CHANNELS_ARE_INNERMOST", out.strides[1] < out.strides.back())
      .define("SPATIAL_DIMS", window.size())
      .define_list("WINDOW_SIZES", window)
      .define_list("WINDOW_STRIDES", convolution.stride)
      .define_list("WINDOW_DILATIONS", convolution.dilation)
      .define("TAPS", window.product())
      .define("UNROLLS", window.product() <= kMostUnrolledTaps)
      .define("HAS_BIAS", convolution.bias.has_value())
      .read("src", input)
      .read("weight", convolution.weight)
      .write("dst", out);
  if (convolution.bias) {
    launch.read("bias", *convolution.bias).set_index("bias_stride", convolution.bias->strides[0]);
  }
  launch.set_indices("src_strides", input.strides)
      .set_indices("weight_strides", convolution.weight.strides)
      .set_indices("dst_strides", out.strides)
      .set_ints("padding", convolution.padding)
      .set_ints("image_sizes", input.sizes.from(2))
      .set_divisors("output_sizes", out.sizes.from(2))
      .set_divisor("runs_of_filters", filters / run)
      .set_divisor("filters_to_a_channel", filters / input.sizes[1])
      .set_index("runs", out.count() / run)
      .arithmetic(2 * out.count() * window.product())
      .run_threads(out.count() / run);
}

}  // namespace pumice::ops
