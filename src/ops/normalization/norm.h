// The parameters and gradients of batch, group, layer and RMS normalisation.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// out = (input - mean) / sqrt(variance + epsilon) * weight + bias. Each parameter has one
// dimension, and the dtype of the input or the one that it is computed as.
struct Norm {
  std::optional<View> weight;
  std::optional<View> bias;
  double epsilon = 0;
};

// The outputs of a backward pass. One that is absent is not computed.
struct NormGradients {
  std::optional<View> input;
  std::optional<View> weight;
  std::optional<View> bias;
};

// The argument names of a 1-dim buffer, for load_1d and store_1d of norm.glsl.
struct Names1d {
  gpu::Name buffer;
  gpu::Name stride;
};
#define NAMES_1D(buffer) {#buffer, #buffer "_stride"}

// These bind nothing for an absent view.
inline void read_1d(Launch& launch, const Names1d& names, const std::optional<View>& view) {
  if (view) launch.read(names.buffer, *view).set_index(names.stride, view->strides[0]);
}

inline void write_1d(Launch& launch, const Names1d& names, const std::optional<View>& view) {
  if (view) launch.write(names.buffer, *view).set_index(names.stride, view->strides[0]);
}

}  // namespace pumice::ops
