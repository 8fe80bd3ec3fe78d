// Squeeze-and-excitation: images times a gate for each channel, which two small linear layers make
// of the channels' means. It takes two dispatches, where its operators take four or five.
#pragma once

#include <optional>

#include "ops/core/view.h"
#include "ops/elementwise/table.h"

namespace pumice::ops {

struct SqueezeExcite {
  struct Layer {
    View weight;  // [outputs, inputs]
    std::optional<View> bias;
    const ElementwiseOp* activation;  // of one operand
  };

  View images;    // [batch, pixels, channels]
  Layer squeeze;  // from the channels to the hidden units
  Layer excite;   // and back
};

// Whether the kernels can take these sizes, dtypes and images, and beat separate GEMMs.
bool squeeze_excite_pays(Device& device, const SqueezeExcite& block);

// Only where that holds. Both weights and `out` must have whole vectors along the channels.
void squeeze_excite(Device& device, const SqueezeExcite& block, const View& out);

}  // namespace pumice::ops
