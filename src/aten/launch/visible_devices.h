// Which devices a program that was written for CUDA sees.
#pragma once

namespace pumice::aten {

// Those that CUDA_VISIBLE_DEVICES names when the devices are first listed. If it is unset, those of
// the best kind: such programs spread their work evenly over all that they find.
void follow_cuda_visible_devices();

}  // namespace pumice::aten
