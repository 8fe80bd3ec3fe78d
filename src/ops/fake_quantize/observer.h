// The moving-average observer that chooses fake quantization's scales and zero points.
#pragma once

#include "ops/fake_quantize/fake_quantize.h"

namespace pumice::ops {

struct MovingAverageObserver {
  // One element each. They are read on the device, so switching either makes no one wait.
  View observes;
  View quantizes;

  // Vectors, with an element for each channel. An infinite extreme has seen no data yet.
  View running_min;
  View running_max;
  View scale;
  View zero_point;

  double averaging_constant;
  QuantizedRange range;
  bool is_symmetric;
};

// If it observes, moves the running extremes towards the input's. If it quantizes, chooses the
// scales and zero points from them. Without `channel_dim` the whole input is one channel.
void observe(Device& device, const View& input, std::optional<int> channel_dim,
             const MovingAverageObserver& observer);

}  // namespace pumice::ops
