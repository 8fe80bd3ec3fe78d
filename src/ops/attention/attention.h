// Fused scaled dot-product attention (SDPA): softmax(scale * Q K^T + mask) V. The kernels are
// FlashAttention, flash-decoding for a few queries, or chunked attention for wide heads. In each,
// memory grows only linearly with the sequence lengths.
#pragma once

#include <cmath>
#include <optional>

#include "ops/attention/support.h"
#include "ops/core/view.h"
#include "ops/random/random.h"

namespace pumice::ops {

struct Flex;

// Views are (batch, head, position, head dim). support.h says which dtypes and shapes are taken.
struct Attention {
  View query;
  View key;
  View value;
  std::optional<View> mask;  // (batch, head, query, key)
  double scale = 1;
  bool is_causal = false;  // query i sees the keys from 0 to i
  double dropout = 0;
  PhiloxState philox_state{};
  std::optional<View> key_spans = {};  // see key_spans.h; attend() finds them unless they are given
  std::optional<View> philox_on_device = {};  // from store_philox_state; replaces `philox_state`
  const Flex* flex = nullptr;  // see flex/flex.h; it excludes `mask`, `is_causal` and dropout

  int64_t batches() const { return query.sizes[0]; }
  int64_t heads() const { return query.sizes[1]; }
  int64_t queries() const { return query.sizes[2]; }
  int64_t keys() const { return key.sizes[2]; }
  int64_t scores() const { return batches() * heads() * queries() * keys(); }

  double default_scale() const { return 1 / std::sqrt(static_cast<double>(query.sizes[3])); }
  void set_mask(const View& additive) {
    mask = additive.broadcast_to({batches(), heads(), queries(), keys()});
  }
};

struct AttentionResult {
  View output;
  View logsumexp;  // contiguous float32 (batch, head, query): the log of softmax's denominator
};

struct AttentionGradients {
  View query;
  View key;
  View value;
};

// The forward pass. A query whose keys are all masked gets zeros, and a logsumexp of +infinity.
void attend(Device& device, const Attention& attention, const AttentionResult& result);

// The backward pass, which computes dQ, dK and dV deterministically. `attention` and `result` must
// be those of the forward pass.
void attend_backward(Device& device, const Attention& attention, const AttentionResult& result,
                     const View& result_grad, const AttentionGradients& gradients);

}  // namespace pumice::ops
