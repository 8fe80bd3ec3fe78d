// Batch normalisation. The channels are dimension 1 of the input, and the only one of the rest.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct BatchNorm {
  std::optional<View> weight;
  std::optional<View> bias;
  double epsilon = 0;
};

struct ChannelStatistics {
  View mean;
  View variance;
};

// What training leaves behind, besides its output.
struct BatchNormRecords {
  View saved_mean;
  View saved_invstd;
  std::optional<ChannelStatistics> running;  // moved by `momentum` towards the batch's own
  double momentum = 0;
};

// Normalises by the given statistics, in one dispatch.
void batch_norm(Device& device, const BatchNorm& norm, const View& input,
                const ChannelStatistics& statistics, const View& out);

// Normalises by the statistics of `input`.
void batch_norm_training(Device& device, const BatchNorm& norm, const View& input,
                         const BatchNormRecords& records, const View& out);

}  // namespace pumice::ops
