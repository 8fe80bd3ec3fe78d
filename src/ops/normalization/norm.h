// What the normalisations share.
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

// Those that are wanted.
struct NormGradients {
  std::optional<View> input;
  std::optional<View> weight;
  std::optional<View> bias;
};

// A buffer of one dimension, for load_entry and store_entry of norm.glsl.
struct VectorNames {
  gpu::Name buffer;
  gpu::Name stride;
};
#define VECTOR(buffer) {#buffer, #buffer "_stride"}

// These bind nothing for an absent vector.
inline void read_vector(Launch& launch, const VectorNames& names,
                        const std::optional<View>& vector) {
  if (vector) launch.read(names.buffer, *vector).set_index(names.stride, vector->strides[0]);
}

inline void write_vector(Launch& launch, const VectorNames& names,
                         const std::optional<View>& vector) {
  if (vector) launch.write(names.buffer, *vector).set_index(names.stride, vector->strides[0]);
}

}  // namespace pumice::ops
