// How a factor's tiles are fetched. factor.glsl is the other half.
#pragma once

#include "ops/gemm/product.h"

namespace pumice::ops {

// A thread moves 16 bytes of a tile at a time: a run.
enum class Fetch : uint8_t {
  kRunsAlongDepth,     // one load a run
  kRunsAlongLines,     // one load a run
  kGatherAlongDepth,   // an element at a time; neighbouring threads take neighbouring k
  kGatherAcrossLines,  // an element at a time; neighbouring threads take neighbouring lines
};

constexpr bool loads_runs(Fetch fetch) { return fetch <= Fetch::kRunsAlongLines; }

inline bool has_whole_vectors(const View& view, int dim) {
  return view.has_whole_vectors(dim, max_vector_width(view.dtype));
}

// Whether a window's rows are whole runs of the image, as in a vision transformer's first layer.
bool has_runs_of_taps(const View& images, const Patches& patches);

Fetch choose_fetch(const Factor& factor);

enum class Side : uint8_t { kA, kB };

void bind_factor(Launch& launch, Side side, const Factor& factor);

// For quantized.glsl.
void bind_quantization(Launch& launch, const std::optional<Quantization>& quantization);

}  // namespace pumice::ops
