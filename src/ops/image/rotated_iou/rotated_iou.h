// Intersection over union (IoU) of rotated boxes, as torchvision's box_iou computes it.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// A box is a row of its centre's x and y, its width and height, and its angle in degrees,
// anticlockwise on an image. `out` has a row for each of `first`, and a column for each of
// `second`.
void rotated_iou(Device& device, const View& first, const View& second, const View& out);

}  // namespace pumice::ops
