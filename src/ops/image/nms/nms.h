// Non-maximum suppression of boxes.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Goes through the boxes by falling score, and keeps each whose intersection over union with every
// one kept before is at most `threshold`. A box is a row of x1, y1, x2 and y2.
//
// `kept` is contiguous and has room for every box. It starts with the numbers of those kept, in
// that order, and `count` says how many they are.
void nms(Device& device, const View& boxes, const View& scores, double threshold, const View& kept,
         const View& count);

}  // namespace pumice::ops
