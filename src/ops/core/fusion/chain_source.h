// Code generation: writes a chain as GLSL. Sizes and strides stay arguments, so new shapes seldom
// make new text.
#pragma once

#include <string>

#include "ops/core/fusion/chain.h"

namespace pumice::ops {

enum class ChainRole : uint8_t {
  kAlone,
  kEpilogue,  // the load of the leader is given by the caller
  kPrologue,  // the store to the leader is handed to the caller
};

struct ChainSite {
  ChainRole role;
  View leader;         // the view whose memory order numbers the elements
  std::string prefix;  // starts every generated name
  DType compute_type;  // the kernel's own T

  // A second result of the kernel, whose element an epilogue finds in `<prefix>_twin`.
  std::optional<View> twin = {};
};

// `text` defines `<prefix>_chain(first, passed)`, for arrays `passed` of each power of two up to
// `vector_width`. `first`, the index of the first element, is a multiple of that array's length.
//
// With row sums it also takes the number of a pass. Pass i leaves the terms of sum i in `passed`,
// and reads the earlier sums from `row_sums`. Only the pass after the last sum stores. Its arrays
// then have one length, and if the kernel defines KEEPS_LOADS as 1, only the first pass loads.
struct ChainSource {
  std::string text;
  int64_t vector_width;
};

// Adds the chain's buffers and arguments to the launch.
ChainSource bind_chain(Launch& launch, const Chain& chain, const ChainSite& site);

}  // namespace pumice::ops
