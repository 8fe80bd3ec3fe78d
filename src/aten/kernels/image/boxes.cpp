// torchvision's operators on boxes: nms and box_iou_rotated. The dispatcher keeps these kernels
// until torchvision declares the operators, so it may be imported at any time, or never.
#include "aten/core/kernel.h"
#include "gpu/memory/transfer.h"
#include "ops/image/nms/nms.h"
#include "ops/image/rotated_iou/rotated_iou.h"

namespace pumice::aten {
namespace {

// The size of the result depends on data, so this waits for the GPU.
Tensor nms(const Tensor& boxes, const Tensor& scores, double threshold) {
  TORCH_CHECK(boxes.dim() == 2, "boxes should be a 2d tensor, got ", boxes.dim(), "D");
  TORCH_CHECK(boxes.size(1) == 4, "boxes should have 4 elements in dimension 1, got ",
              boxes.size(1));
  TORCH_CHECK(scores.dim() == 1, "scores should be a 1d tensor, got ", scores.dim(), "D");
  TORCH_CHECK(boxes.size(0) == scores.size(0),
              "boxes and scores should have same number of elements in dimension 0, got ",
              boxes.size(0), " and ", scores.size(0));
  Tensor kept = empty({boxes.size(0)}, boxes.options().dtype(at::kLong));
  if (kept.numel() == 0) return kept;
  TORCH_CHECK_NOT_IMPLEMENTED(boxes.is_floating_point(), "\"nms\" not implemented for '",
                              boxes.scalar_type(), "'");
  gpu::Device& device = gpu_of(boxes);
  const ops::Scratch count(device, DType::kInt64, {});
  ops::nms(device, view_of(boxes), view_of(scores), threshold, view_of(kept), count.view());
  int64_t length = 0;
  gpu::download(device, gpu::Array(count.view()).range, &length);
  return kept.resize_({length});
}

// The result is float32, whatever the boxes are.
Tensor box_iou_rotated(const Tensor& first, const Tensor& second) {
  TORCH_CHECK(first.dim() == 2 && first.size(1) == 5, "boxes1 should have shape (N, 5), got ",
              first.sizes());
  TORCH_CHECK(second.dim() == 2 && second.size(1) == 5, "boxes2 should have shape (M, 5), got ",
              second.sizes());
  TORCH_CHECK(first.dtype() == second.dtype(), "boxes1 and boxes2 must have the same dtype");
  Tensor out = empty({first.size(0), second.size(0)}, first.options().dtype(at::kFloat));
  if (out.numel() == 0) return out;
  TORCH_CHECK_NOT_IMPLEMENTED(first.is_floating_point(),
                              "\"box_iou_rotated\" not implemented for '", first.scalar_type(),
                              "'");
  ops::rotated_iou(gpu_of(first), view_of(first), view_of(second), view_of(out));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, library) {
  add_kernel(library, "torchvision::nms", nms);
  add_kernel(library, "torchvision::box_iou_rotated", box_iou_rotated);
}

// Autocast asks for float32, to which the kernel itself widens whatever it loads.
TORCH_LIBRARY_IMPL(torchvision, AutocastPrivateUse1, library) {
  library.impl("torchvision::nms", torch::CppFunction::makeFallthrough());
}

}  // namespace pumice::aten
