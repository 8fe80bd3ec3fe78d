#include "ops/convolution/depthwise.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/output.h"

namespace pumice::ops {
namespace {

// With more filters than this to a channel, the matrix engine is well enough used.
constexpr int64_t kMaxFiltersToAChannel = 8;

// Larger windows are walked by a loop, which compiles quickly.
constexpr int64_t kMaxUnrolledTaps = 49;

// With this many outputs on each compute unit, a weight is first copied so that it has runs too.
constexpr int64_t kOutputsPerUnitToReorder = 4096;

// For the weight's gradient: the filters and the sums that a thread has; the teams, each of a run
// of filters, that share a workgroup in channels-last images; and how far pixels are split.
constexpr int64_t kGradientRun = 4;
constexpr int64_t kMaxGradientSums = 49;
constexpr int64_t kMaxTeams = 16;
constexpr int64_t kGroupsPerUnit = 8;
constexpr int64_t kMinPixelsPerThread = 16;

// `length` if both images can be read in such runs of channels, or 1.
int64_t channel_run(const View& first, const View& second, int64_t length) {
  const bool has_runs = first.sizes[1] == second.sizes[1] && first.sizes[1] % length == 0 &&
                        first.has_aligned_vectors(1, length) &&
                        second.has_aligned_vectors(1, length);
  return has_runs ? length : 1;
}

// See depthwise.glsl. A thread works on pixels of `walked`, and reads their taps from `src`.
void bind_windows(Launch& launch, const Convolution& convolution, const View& src,
                  const View& walked) {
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
      .set_divisors("walked_sizes", walked.sizes.from(2))
      .set_divisor("filters_to_a_channel", convolution.weight.sizes[0] / convolution.groups)
      .arithmetic(2 * walked.count() * window.product());
}

}  // namespace

bool is_depthwise(const Convolution& convolution) {
  return convolution.weight.sizes[1] == 1 &&
         convolution.weight.sizes[0] <= convolution.groups * kMaxFiltersToAChannel;
}

void convolve_depthwise(Device& device, const Convolution& convolution, const View& out) {
  const int64_t run = channel_run(convolution.input, out, max_vector_width(out.dtype));
  View weight = convolution.weight;
  std::optional<Scratch> reordered;
  if (run > 1 && !weight.has_aligned_vectors(0, run) &&
      out.count() >= kOutputsPerUnitToReorder * device.capabilities().compute_units) {
    const int last = weight.rank() - 1;
    reordered.emplace(device, weight.dtype, moved(weight, 0, last).sizes);
    weight = moved(reordered->view(), last, 0);
    copy(device, convolution.weight, weight);
  }

  Launch launch(device, "ops/convolution/depthwise.comp");
  bind_windows(launch, convolution, convolution.input, out);
  launch.label("convolution_depthwise")
      .define("VECTOR_WIDTH", run)
      .define("IS_TRANSPOSED", convolution.is_transposed)
      .define("WEIGHT_HAS_RUNS", run > 1 && weight.has_aligned_vectors(0, run))
      .define("CHANNELS_ARE_INNERMOST", out.strides[1] < out.strides.back())
      .define("UNROLLS", weight.sizes.from(2).product() <= kMaxUnrolledTaps)
      .define("HAS_BIAS", convolution.bias.has_value())
      .read("weight", weight)
      .write("dst", out)
      .allow_fusion();
  if (convolution.bias) {
    launch.read("bias", *convolution.bias).set_index("bias_stride", convolution.bias->strides[0]);
  }
  launch.set_indices("weight_strides", weight.strides)
      .set_indices("dst_strides", out.strides)
      .set_divisor("runs_of_channels", out.sizes[1] / run)
      .set_index("runs", out.count() / run)
      .run_threads(out.count() / run);
}

void correlate_depthwise(Device& device, const Convolution& convolution, const View& read,
                         const View& made, const View& weight_gradient) {
  const int64_t run = channel_run(read, made, std::min(kGradientRun, max_vector_width(read.dtype)));
  const int64_t taps = weight_gradient.sizes.from(2).product();
  int64_t taps_at_once = std::min(taps, kMaxGradientSums / run);
  while (taps % taps_at_once != 0) --taps_at_once;

  Launch launch(device, "ops/convolution/depthwise_gradient.comp");
  const int64_t runs = made.sizes[1] / run;
  const int64_t teams =
      read.strides[1] < read.strides.back() ? std::min(kMaxTeams, power_of_two_from(runs)) : 1;
  const int64_t team_size = launch.threads() / teams;
  const int64_t blocks = divide_up(runs, teams);
  const int64_t groups = blocks * (taps / taps_at_once);
  const int64_t pixels = made.count() / made.sizes[1];
  const int64_t splits =
      std::min(divide_up(kGroupsPerUnit * device.capabilities().compute_units, groups),
               divide_up(pixels, kMinPixelsPerThread * team_size));

  const Output out{folded(weight_gradient, 1).unsqueezed(0)};
  const SplitSums sums(device, out, splits);
  bind_windows(launch, convolution, read, made);
  bind_output(launch, sums.parts(), 1);
  launch.label("convolution_depthwise_gradient")
      .define("VECTOR_WIDTH", run)
      .define("TAPS_AT_ONCE", taps_at_once)
      .read("made", made)
      .set_indices("made_strides", made.strides)
      .set_index("pixels", pixels)
      .set_index("split_pixels", divide_up(pixels, splits))
      .set_int("team_size", team_size)
      .set_divisor("blocks", blocks)
      .run_groups(groups * splits);
  sums.add_up();
}

}  // namespace pumice::ops
