// Fake quantization, for quantization-aware training: rounds values to the levels of an integer
// type, and gives them back as floats.
#pragma once

#include <optional>

#include "ops/elementwise/elementwise.h"

namespace pumice::ops {

// The integers that a value may be quantized to.
struct QuantizedRange {
  int64_t min;
  int64_t max;
};

// A level q stands for (q - zero_point) * scale. Views broadcast to the input.
struct AffineLevels {
  Operand scale;
  Operand zero_point;
  QuantizedRange range;

  // Whether the zero point is added before rounding, so that it may have a fraction.
  bool adds_first = false;
};

// `mask` says which elements were not clamped, and so have a gradient. Where the one element of
// `enabled` is 0, the input passes unchanged.
void fake_quantize(Device& device, const View& input, const AffineLevels& levels, const View& out,
                   const View& mask, const std::optional<View>& enabled = {});

// The next synchronisation throws if a zero point is outside the range.
void assert_within(Device& device, const View& zero_point, QuantizedRange range);

// Learned step size quantization. Its zero points are floats, which each pass rounds and clamps.
// `scale` and `zero_point` have the input's rank, and a size of 1 in all but a channel dimension.
struct LearnedLevels {
  View scale;
  View zero_point;
  QuantizedRange range;
  bool is_per_channel;
};

struct LearnedGradients {
  View input;
  View scale;
  View zero_point;
};

void fake_quantize_learned(Device& device, const View& input, const LearnedLevels& levels,
                           const View& out);

// The gradients of the scale and the zero point are multiplied by `factor`.
void fake_quantize_learned_backward(Device& device, const View& grad, const View& input,
                                    const LearnedLevels& levels, double factor,
                                    const LearnedGradients& gradients);

}  // namespace pumice::ops
