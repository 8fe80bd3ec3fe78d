#include "ops/image/roi/roi.h"

#include <algorithm>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

using enum RoiPooling::Method;

constexpr int64_t kChannelsPerThread = 4;  // channels that share a thread's samples

gpu::Name shader_of(const RoiPooling& pooling) {
  return pooling.method == kAlign ? gpu::Name("ops/image/roi/roi_align.comp")
                                  : gpu::Name("ops/image/roi/roi_pool.comp");
}

void check_arguments(const View& image, const View& boxes, const RoiPooling& pooling,
                     const View& bins) {
  expect(image.rank() == 4 && bins.rank() == 4 && boxes.sizes == Dims{bins.sizes[0], 5},
         "RoI pooling needs 4-D features, and five numbers for each box");
  const int64_t channels =
      pooling.is_position_sensitive ? bins.sizes.from(1).product() : bins.sizes[1];
  expect(channels == image.sizes[1], "RoI pooling's channels do not match");
  if (pooling.method != kMaximum) return;
  const std::optional<View>& argmax = pooling.argmax;
  expect(argmax && argmax->sizes == bins.sizes && argmax->dtype == DType::kInt32 &&
             argmax->is_contiguous(),
         "RoI pooling's argmax must be contiguous int32, of the output's sizes");
  expect(std::in_range<int32_t>(image.sizes.from(2).product()),
         "an image has too many pixels for an argmax of 32 bits");
}

// On average, for boxes that cover the image.
int64_t max_taps_per_bin(const View& image, const RoiPooling& pooling, const View& bins) {
  constexpr int64_t kMaxCountedSamples = 4096;  // so that no product overflows
  int64_t taps = pooling.method == kAlign ? 4 : 1;
  for (const int dim : {2, 3}) {
    const int64_t pixels = image.sizes[dim] / std::max<int64_t>(bins.sizes[dim], 1) + 2;
    taps *= std::min(pooling.samples > 0 ? pooling.samples : pixels, kMaxCountedSamples);
  }
  return taps;
}

// Binds what both directions share, and dispatches. The caller binds the buffers of `image`, `bins`
// and `argmax`.
void run(Launch& launch, const View& image, const View& boxes, const RoiPooling& pooling,
         const View& bins) {
  Dims loops = bins.sizes.reversed();
  Dims image_strides = image.strides.reversed();
  Dims plane_strides{0, 0};
  if (pooling.is_position_sensitive) {
    plane_strides = {image.strides[1], image.strides[1] * loops[0]};
    image_strides[2] *= loops[0] * loops[1];
  }
  if (pooling.method == kAlign) {
    loops[2] = divide_up(loops[2], kChannelsPerThread);
    launch.define("CHANNELS_PER_THREAD", kChannelsPerThread)
        .set_int("samples", pooling.samples)
        .set_int("is_aligned", pooling.is_aligned)
        .set_int("is_position_sensitive", pooling.is_position_sensitive)
        .set_index("channels", bins.sizes[1]);
  } else {
    launch.define("IS_MAXIMUM", pooling.method == kMaximum);
  }
  launch.compute_in(bins.dtype)
      .may_report("batch index {value} is out of bounds for a batch of {limit}")
      .read("boxes", boxes)
      .set_value("scale", pooling.scale)
      .set_ints("image_sides", Dims{image.sizes[3], image.sizes[2]})
      .set_index("images", image.sizes[0])
      .set_indices("image_strides", image_strides)
      .set_indices("plane_strides", plane_strides)
      .set_indices("bin_strides", bins.strides.reversed())
      .set_indices("box_strides", boxes.strides)
      .set_divisors("loops", loops)
      .arithmetic(bins.count() * max_taps_per_bin(image, pooling, bins))
      .run_threads(loops.product());
}

void scatter(Device& device, const View& grad_out, const View& boxes, const RoiPooling& pooling,
             const View& accumulators) {
  Launch launch(device, shader_of(pooling));
  launch
      .label(pooling.method == kAlign ? gpu::Name("roi_align_gradient")
                                      : gpu::Name("roi_pool_gradient"))
      .define("IS_BACKWARD", 1)
      .read("bins", grad_out)
      .atomic("image", accumulators);
  if (pooling.method == kMaximum) launch.read("argmax", *pooling.argmax);
  fill(device, accumulators, 0);
  run(launch, accumulators, boxes, pooling, grad_out);
}

}  // namespace

void pool_rois(Device& device, const View& input, const View& boxes, const RoiPooling& pooling,
               const View& out) {
  check_arguments(input, boxes, pooling, out);
  Launch launch(device, shader_of(pooling));
  launch.define("IS_BACKWARD", 0).read("image", input).write("bins", out);
  if (pooling.method == kMaximum) launch.write("argmax", *pooling.argmax);
  run(launch, input, boxes, pooling, out);
}

void pool_rois_backward(Device& device, const View& grad_out, const View& boxes,
                        const RoiPooling& pooling, const View& grad_in) {
  check_arguments(grad_in, boxes, pooling, grad_out);
  const DType wide = computed_as(grad_in.dtype);
  if (wide == grad_in.dtype) return scatter(device, grad_out, boxes, pooling, grad_in);
  const Scratch accumulators(device, wide, grad_in.sizes);
  scatter(device, grad_out, boxes, pooling, accumulators.view());
  copy(device, accumulators.view(), grad_in);
}

}  // namespace pumice::ops
