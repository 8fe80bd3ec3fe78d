// Finds the keys that a mask leaves in use, so that attention need not read the rest. A span runs
// from the first key that any of a block of queries sees to the last. Its clear part is a run of
// keys to which the mask adds zero for all of them, so that there the mask need not be read.
#pragma once

#include "ops/attention/attention.h"

namespace pumice::ops {

constexpr int64_t kQueriesPerSpan = 16;

// The distinct rows of the mask, if searching them is likely to pay.
std::optional<View> mask_to_search(const Attention& attention);

// (batch, head, block of queries, (begin, end, clear begin, clear end)).
Dims key_span_sizes(const View& rows);

// `spans` is contiguous uint32.
void find_key_spans(Device& device, const View& rows, const View& spans);

// Gives `attention` spans if it has none and they would pay. They live as long as the result.
std::optional<Scratch> add_key_spans(Device& device, Attention& attention);

// Binds what key_spans.glsl needs, if the attention has spans.
void bind_key_spans(Launch& launch, const Attention& attention);

}  // namespace pumice::ops
