// Non-maximum suppression (NMS) of boxes, as in torchvision: sort by score, compute an IoU bit mask
// of all pairs, and choose the boxes to keep from that mask.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Goes through the boxes by falling score, and keeps each whose intersection over union with every
// one kept before is at most `threshold`. A box is a row of x1, y1, x2 and y2.
//
// `kept` is contiguous and has room for every box. It receives the indices of the kept boxes,
// by falling score, and `count` receives how many they are.
void nms(Device& device, const View& boxes, const View& scores, double threshold, const View& kept,
         const View& count);

}  // namespace pumice::ops
