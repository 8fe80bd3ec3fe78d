// Layer and RMS normalisation of the rows of a matrix. The parameters have an entry for each
// column.
#pragma once

#include "ops/normalization/norm.h"

namespace pumice::ops {

// The statistics that the backward pass needs, with an element for each row.
struct RowStatistics {
  std::optional<View> mean;  // without it rows are not centred, which is RMS normalisation
  View invstd;
};

// Writes `saved` and `out`, in one dispatch.
void layer_norm(Device& device, const Norm& norm, const View& input, const RowStatistics& saved,
                const View& out);

void layer_norm_backward(Device& device, const std::optional<View>& weight, const View& input,
                         const View& gradient, const RowStatistics& saved,
                         const NormGradients& out);

}  // namespace pumice::ops
