// im2col (unfold) copies the sliding windows of images into columns, and col2im (fold) sums them
// back.
#pragma once

#include "ops/image/pooling/pooling.h"

namespace pumice::ops {

// `image` is (batch, channels, height, width). `columns` is (batch, channels times the elements of
// a window, windows), of the same dtype. Padding is zero.
void im2col(Device& device, const View& image, const Windows& windows, const View& columns);
void col2im(Device& device, const View& columns, const Windows& windows, const View& image);

}  // namespace pumice::ops
