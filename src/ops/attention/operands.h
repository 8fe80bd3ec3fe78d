// What the host code of all attention kernels shares: checks, and the arguments of operands.glsl.
#pragma once

#include <initializer_list>

#include "ops/attention/attention.h"

namespace pumice::ops {

// Whether `view` has the dtype and sizes of the attention's output.
bool is_like_result(const Attention& attention, const View& view);

// Throws unless the kernels take these operands, and `result` fits them.
void check_attention(const Attention& attention, const AttentionResult& result);

// The head dim that a kernel is compiled for. Smaller heads are padded with zeros as they are read.
int64_t padded_head_dim(const Attention& attention, int64_t multiple);

// Binds Q, K, V and the mask. Threads load and store `vector_width` elements along the head dim at
// a time. That is one vectorized access if the operands and the kernel's `other_views` are all
// aligned for it, and scalar accesses otherwise. Call compute_in first. The mask comes last.
void bind_operands(const Device& device, Launch& launch, const Attention& attention,
                   int64_t head_dim, int64_t vector_width,
                   std::initializer_list<const View*> other_views = {});

// Binds the arguments of keep_bits.glsl.
void bind_dropout(Launch& launch, const Attention& attention);

// The FLOPs of one GEMM the size of Q K^T, over all batches and heads.
int64_t score_gemm_flops(const Attention& attention);

}  // namespace pumice::ops
