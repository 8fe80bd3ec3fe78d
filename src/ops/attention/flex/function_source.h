// Code generation: writes FlexAttention's functions as GLSL. Sizes, strides and most numbers stay
// arguments, so new values seldom make a new kernel.
#pragma once

#include "ops/attention/flex/flex.h"
#include "ops/attention/tile_sizes.h"

namespace pumice::ops {

// Adds the functions that a pass needs to its launch of so many scores, with their buffers and
// arguments, and the pass's `max_scores` or `logsumexp_grad`:
//
//   bool mask_function(batch, head, query, key, counts)
//   float score_function(score, batch, head, query, key, counts)
//   float gradient_function(score, batch, head, query, key, gradient, counts)
//   void begin_functions(), finish_functions()
//
// `counts` says that the result will be used. Only then does the forward pass report a bad index,
// or the dQ pass add to the gradients of captured tensors. Each thread calls the last two at its
// start and at its end. The launch must compute in float32.
void bind_flex_functions(Launch& launch, const Flex& flex, AttentionPass pass, int64_t scores);

// The registers that a kernel should leave to the functions and to the lookups of blocks.
int64_t flex_registers(const Attention& attention);

}  // namespace pumice::ops
