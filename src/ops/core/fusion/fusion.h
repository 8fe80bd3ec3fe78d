// Runs a chain as a kernel of its own, or fuses it into another kernel as its prologue or epilogue.
#pragma once

#include "gpu/launch/graph_capture.h"
#include "ops/core/fusion/chain.h"

namespace pumice::ops {

void run_chain(Device& device, const Chain& chain);

// Whether the launch can take on the chain's arguments and types.
bool can_hold(const gpu::CapturedLaunch& launch, const Chain& chain);

// A second float result, of which a kernel stores each element just before that of the first.
struct Twin {
  size_t access;
  View view;
};

// What the launch would have stored in its buffer number `access` goes through the chain instead.
// `result` is dense, starts where that buffer does, and is one of the chain's loads. So is `twin`.
void fuse_epilogue(gpu::CapturedLaunch& launch, size_t access, const Chain& chain,
                   const View& result, const std::optional<Twin>& twin = {});

// What the launch would have loaded from that buffer is worked out by the chain, whose only store
// is dense and starts where the buffer does. A 16-bit value arrives unrounded, unless the launch
// defines COMPARES_INPUT.
void fuse_prologue(gpu::CapturedLaunch& launch, size_t access, const Chain& chain);

}  // namespace pumice::ops
