// Chooses how a GEMM operand is loaded from global memory, and binds it for tile_loader.glsl.
#pragma once

#include "ops/gemm/gemm.h"

namespace pumice::ops {

// A thread moves a tile one 16-byte vector at a time. The mode says how it loads that vector.
enum class LoadMode : uint8_t {
  kVectorAlongK,   // one vector load
  kVectorAlongMN,  // one vector load
  kScalarAlongK,   // a load for each element; adjacent threads advance along K
  kScalarAlongMN,  // a load for each element; adjacent threads advance along MN
};

constexpr bool is_vectorized(LoadMode load_mode) { return load_mode <= LoadMode::kVectorAlongMN; }

inline bool has_whole_vectors(const View& view, int dim) {
  return view.has_whole_vectors(dim, max_vector_width(view.dtype));
}

// Whether each row of a window is whole aligned vectors of the image, as in a vision transformer's
// patch embedding.
bool has_vectorizable_taps(const View& images, const Im2col& im2col);

LoadMode choose_load_mode(const GemmOperand& operand);

// Binds both operands, with all that prefetch.glsl needs.
void bind_operands(const Device& device, Launch& launch, const Gemm& gemm,
                   const PackLoads& loads = {});

// Binds what grouping.glsl needs, besides M and K.
void bind_grouping(Launch& launch, const Gemm& gemm);

// Binds the constant of guarded_load.glsl.
void bind_load_guards(const Device& device, Launch& launch, const Gemm& gemm);

}  // namespace pumice::ops
