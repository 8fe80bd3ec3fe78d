// torchvision's roi_align.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/image/roi/roi.h"

namespace pumice::graph {
namespace {

// A thread takes the square of this many samples.
constexpr int64_t kMaxSamplingRatio = 256;

void roi_align(Call& call) {
  const View input = call.tensor("input");
  const View boxes = call.tensor("rois");
  expect(is_float(input.dtype) && boxes.dtype == input.dtype && call.dtype() == input.dtype,
         "its tensors are not of one floating-point dtype");
  const int64_t samples = std::max<int64_t>(call.integer("sampling_ratio"), 0);
  expect(samples <= kMaxSamplingRatio, "its sampling ratio is too large");
  ops::pool_rois(call.device(), input, boxes,
                 {.method = ops::RoiPooling::Method::kAlign,
                  .scale = call.real("spatial_scale"),
                  .samples = samples,
                  .is_aligned = call.flag("aligned")},
                 call.result());
}

void add_operators(Registry& registry) {
  registry.add("torchvision::roi_align", {.plan = roi_align, .since = 2, .is_only_exported = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
