#include "ops/convolution/depthwise/depthwise.h"

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/convolution/depthwise/strips.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/epilogue/split_k.h"

namespace pumice::ops {
namespace {

// With more filters than this for each channel, implicit GEMM fills its tiles well enough.
constexpr int64_t kMaxChannelMultiplier = 8;

// Larger windows are walked a line at a time, which compiles quickly.
constexpr int64_t kMaxUnrolledTaps = 49;

// With this many outputs for each compute unit, it pays to reorder the weight for vector loads.
constexpr int64_t kOutputsPerUnitToReorder = 4096;

// Limits for wgrad: a thread's filters and accumulators; the teams in a workgroup, for
// channels-last images; and how far split-K divides the pixels.
constexpr int64_t kWgradVectorWidth = 4;
constexpr int64_t kMinWgradAccumulators = 36;
constexpr int64_t kMaxWgradAccumulators = 49;
constexpr int64_t kMaxTeams = 16;
constexpr int64_t kGroupsPerUnit = 8;
constexpr int64_t kMinPixelsPerThread = 16;

// Returns `width` if both images allow vectors of that many channels, and otherwise 1.
int64_t channel_vector_width(const View& first, const View& second, int64_t width) {
  const bool has_vectors = first.sizes[1] == second.sizes[1] && first.sizes[1] % width == 0 &&
                           first.has_aligned_vectors(1, width) &&
                           second.has_aligned_vectors(1, width);
  return has_vectors ? width : 1;
}

// How many taps a thread loads together: the whole window, or else as much of a line as leaves room
// for the loop. A tap has a vector of pixels, one of weights, and an address.
int64_t taps_to_unroll(const Device& device, const Dims& window, int64_t vector_bytes) {
  const int64_t affordable = gpu::Budget(device).registers() / (2 * divide_up(vector_bytes, 4) + 2);
  if (window.product() <= std::min(affordable, kMaxUnrolledTaps)) return window.product();
  return std::min({window.back(), affordable * 2 / 3, kMaxUnrolledTaps});
}

// Binds what geometry.glsl needs. Threads work on pixels of `out`, and read taps from `src`.
void bind_geometry(Launch& launch, const Convolution& convolution, const View& src,
                   const View& out) {
  const Dims window = convolution.weight.sizes.from(2);
  launch.compute_in(src.dtype)
      .define("SPATIAL_DIMS", window.size())
      .define_list("WINDOW_SIZES", window)
      .define_list("WINDOW_STRIDES", convolution.stride)
      .define_list("WINDOW_DILATIONS", convolution.dilation)
      .define("TAPS", window.product())
      .read("src", src)
      .set_indices("src_strides", src.strides)
      .set_ints("padding", convolution.padding)
      .set_ints("image_sizes", src.sizes.from(2))
      .set_divisors("output_sizes", out.sizes.from(2))
      .set_divisor("channel_multiplier", convolution.weight.sizes[0] / convolution.groups)
      .arithmetic(2 * out.count() * window.product());
  if (convolution.padding_value == 0) return;
  launch.define("HAS_PADDING_VALUE", 1).set_value("padding_value", convolution.padding_value);
}

}  // namespace

bool is_depthwise(const Convolution& convolution) {
  return convolution.weight.sizes[1] == 1 &&
         convolution.weight.sizes[0] <= convolution.groups * kMaxChannelMultiplier;
}

void convolve_depthwise(Device& device, const Convolution& convolution, const View& out) {
  const int64_t width = channel_vector_width(convolution.input, out, max_vector_width(out.dtype));
  View weight = convolution.weight;
  std::optional<Scratch> reordered;
  if (width > 1 && !weight.has_aligned_vectors(0, width) &&
      out.count() >= kOutputsPerUnitToReorder * device.capabilities().compute_units) {
    const int last = weight.rank() - 1;
    reordered.emplace(device, weight.dtype, moved(weight, 0, last).sizes);
    weight = moved(reordered->view(), last, 0);
    copy(device, convolution.weight, weight);
  }
  Convolution reordered_convolution = convolution;
  reordered_convolution.weight = weight;
  if (try_depthwise_in_strips(device, reordered_convolution, out)) return;

  Launch launch(device, "ops/convolution/depthwise/fprop_dgrad.comp");
  bind_geometry(launch, convolution, convolution.input, out);
  launch.label("convolution_depthwise")
      .define("VECTOR_WIDTH", width)
      .define("IS_TRANSPOSED", convolution.is_transposed)
      .define("WEIGHT_IS_VECTORIZED", width > 1 && weight.has_aligned_vectors(0, width))
      .define("CHANNELS_ARE_INNERMOST", out.strides[1] < out.strides.back())
      .define("UNROLLED_TAPS",
              taps_to_unroll(device, weight.sizes.from(2), width * bytes_of(out.dtype)))
      .define("HAS_BIAS", convolution.bias.has_value())
      .read("weight", weight)
      .write("dst", out)
      .allow_fusion();
  if (convolution.bias) {
    launch.read("bias", *convolution.bias).set_index("bias_stride", convolution.bias->strides[0]);
  }
  launch.set_indices("weight_strides", weight.strides)
      .set_indices("dst_strides", out.strides)
      .set_divisor("channel_vectors", out.sizes[1] / width)
      .set_index("vectors", out.count() / width)
      .run_threads(out.count() / width);
}

void depthwise_wgrad(Device& device, const Convolution& convolution, const View& input,
                     const View& gradient, const View& weight_gradient) {
  if (try_depthwise_wgrad_in_strips(device, convolution, input, gradient, weight_gradient)) return;
  const int64_t width = channel_vector_width(
      input, gradient, std::min(kWgradVectorWidth, max_vector_width(input.dtype)));
  const int64_t taps = weight_gradient.sizes.from(2).product();
  // Each accumulator also needs a loaded value and an address.
  const int64_t accumulators =
      std::clamp(gpu::Budget(device).registers() / 3, kMinWgradAccumulators, kMaxWgradAccumulators);
  int64_t taps_at_once = std::min(taps, accumulators / width);
  while (taps % taps_at_once != 0) --taps_at_once;

  Launch launch(device, "ops/convolution/depthwise/wgrad.comp");
  const int64_t vectors = gradient.sizes[1] / width;
  const int64_t teams =
      input.strides[1] < input.strides.back() ? std::min(kMaxTeams, power_of_two_from(vectors)) : 1;
  const int64_t team_size = launch.threads() / teams;
  const int64_t blocks = divide_up(vectors, teams);
  const int64_t groups = blocks * (taps / taps_at_once);
  const int64_t pixels = gradient.count() / gradient.sizes[1];
  const int64_t split_k =
      std::min(divide_up(kGroupsPerUnit * device.capabilities().compute_units, groups),
               divide_up(pixels, kMinPixelsPerThread * team_size));

  const Output out{folded(weight_gradient, 1).unsqueezed(0)};
  const SplitKReduction reduction(device, out, split_k);
  bind_geometry(launch, convolution, input, gradient);
  bind_output(launch, reduction.partials(), 1);
  launch.label("convolution_depthwise_gradient")
      .define("VECTOR_WIDTH", width)
      .define("TAPS_AT_ONCE", taps_at_once)
      .read("grad", gradient)
      .set_indices("grad_strides", gradient.strides)
      .set_index("pixels", pixels)
      .set_index("pixels_per_split", divide_up(pixels, split_k))
      .set_int("team_size", team_size)
      .set_divisor("blocks", blocks)
      .run_groups(groups * split_k);
  reduction.reduce();
}

}  // namespace pumice::ops
