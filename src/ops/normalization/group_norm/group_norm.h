// Group normalisation. The input's dimensions are the samples, the channels and any others.
#pragma once

#include "ops/normalization/norm.h"

namespace pumice::ops {

// Each statistic is samples x groups, flattened.
struct GroupStatistics {
  View mean;
  View invstd;
};

// Writes `saved` and `out`.
void group_norm(Device& device, const Norm& norm, int64_t groups, const View& input,
                const GroupStatistics& saved, const View& out);

void group_norm_backward(Device& device, const std::optional<View>& weight, int64_t groups,
                         const View& input, const View& gradient, const GroupStatistics& saved,
                         const NormGradients& out);

}  // namespace pumice::ops
