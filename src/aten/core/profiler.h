// Gives torch.profiler each operator's time on the GPU.
#pragma once

namespace pumice::aten {

// Between these two calls, the current device and those already open log their kernels. The times
// can be read once the second has returned.
void start_timing_operators();
void stop_timing_operators();

}  // namespace pumice::aten
