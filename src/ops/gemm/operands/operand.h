// How a factor's tiles are fetched. factor.glsl is the other half.
#pragma once

#include "ops/gemm/gemm.h"

namespace pumice::ops {

// A thread moves 16 bytes of a tile at a time: a run.
enum class LoadMode : uint8_t {
  kVectorAlongK,   // one load a run
  kVectorAlongMN,  // one load a run
  kScalarAlongK,   // an element at a time; neighbouring threads take neighbouring k
  kScalarAlongMN,  // an element at a time; neighbouring threads take neighbouring lines
};

constexpr bool is_vectorized(LoadMode load_mode) { return load_mode <= LoadMode::kVectorAlongMN; }

inline bool has_whole_vectors(const View& view, int dim) {
  return view.has_whole_vectors(dim, max_vector_width(view.dtype));
}

// Whether a window's rows are whole runs of the image, as in a vision transformer's first layer.
bool has_vectorizable_taps(const View& images, const Im2col& im2col);

LoadMode choose_load_mode(const GemmOperand& operand);

enum class Side : uint8_t { kA, kB };

void bind_operand(Launch& launch, Side side, const GemmOperand& operand);

// For quantized.glsl.
void bind_quantization(Launch& launch, const std::optional<Quantization>& quantization);

}  // namespace pumice::ops
