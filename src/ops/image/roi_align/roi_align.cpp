#include "ops/image/roi_align/roi_align.h"

#include "gpu/base/arithmetic.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

constexpr int64_t kChannelsPerThread = 4;  // channels that share a thread's samples
constexpr int64_t kUsualTapsPerBin = 16;

// Binds what both directions share, and dispatches. The caller binds the buffers of `image` and
// `bins`.
void run(Launch& launch, const View& image, const View& boxes, const RoiSampling& sampling,
         const View& bins) {
  Dims loops = bins.sizes.reversed();
  loops[2] = divide_up(loops[2], kChannelsPerThread);
  launch.compute_in(bins.dtype)
      .define("CHANNELS_PER_THREAD", kChannelsPerThread)
      .may_report("batch index {value} is out of bounds for a batch of {limit}")
      .read("boxes", boxes)
      .set_value("scale", sampling.scale)
      .set_int("samples", sampling.samples)
      .set_int("is_aligned", sampling.is_aligned)
      .set_ints("image_sides", Dims{image.sizes[3], image.sizes[2]})
      .set_index("images", image.sizes[0])
      .set_index("channels", image.sizes[1])
      .set_indices("image_strides", image.strides.reversed())
      .set_indices("bin_strides", bins.strides.reversed())
      .set_indices("box_strides", boxes.strides)
      .set_divisors("loops", loops)
      .arithmetic(bins.count() * kUsualTapsPerBin)
      .run_threads(loops.product());
}

void scatter(Device& device, const View& grad_out, const View& boxes, const RoiSampling& sampling,
             const View& accumulators) {
  Launch launch(device, "ops/image/roi_align/roi_align.comp");
  launch.label("roi_align_gradient")
      .define("IS_BACKWARD", 1)
      .read("bins", grad_out)
      .atomic("image", accumulators);
  fill(device, accumulators, 0);
  run(launch, accumulators, boxes, sampling, grad_out);
}

}  // namespace

void roi_align(Device& device, const View& input, const View& boxes, const RoiSampling& sampling,
               const View& out) {
  Launch launch(device, "ops/image/roi_align/roi_align.comp");
  launch.define("IS_BACKWARD", 0).read("image", input).write("bins", out);
  run(launch, input, boxes, sampling, out);
}

void roi_align_backward(Device& device, const View& grad_out, const View& boxes,
                        const RoiSampling& sampling, const View& grad_in) {
  const DType wide = computed_as(grad_in.dtype);
  if (wide == grad_in.dtype) return scatter(device, grad_out, boxes, sampling, grad_in);
  const Scratch accumulators(device, wide, grad_in.sizes);
  scatter(device, grad_out, boxes, sampling, accumulators.view());
  copy(device, accumulators.view(), grad_in);
}

}  // namespace pumice::ops
