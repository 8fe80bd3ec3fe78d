// Batch normalisation. The channels are dimension 1 of the input. Parameters and statistics have
// one dimension, with an element for each channel.
#pragma once

#include <optional>

#include "ops/normalization/norm.h"

namespace pumice::ops {

struct ChannelStatistics {
  View mean;
  View variance;
};

// The statistics that a training step writes.
struct BatchNormTrainingStats {
  View saved_mean;
  View saved_invstd;
  std::optional<ChannelStatistics> running;  // moved by `momentum` towards the batch's own
  double momentum = 0;
  std::optional<ChannelStatistics> previous = {};  // read in place of `running`'s old values
};

// Normalises by the given statistics, in one dispatch.
void batch_norm(Device& device, const Norm& norm, const View& input,
                const ChannelStatistics& statistics, const View& out);

// Normalises by the statistics of `input`, which a Welford reduction finds first.
void batch_norm_training(Device& device, const Norm& norm, const View& input,
                         const BatchNormTrainingStats& stats, const View& out);

// The backward passes of the two functions above.
void batch_norm_backward(Device& device, const Norm& norm, const View& input, const View& gradient,
                         const ChannelStatistics& statistics, const NormGradients& out);
void batch_norm_training_backward(Device& device, const Norm& norm, const View& input,
                                  const View& gradient, const View& saved_mean,
                                  const View& saved_invstd, const NormGradients& out);

}  // namespace pumice::ops
