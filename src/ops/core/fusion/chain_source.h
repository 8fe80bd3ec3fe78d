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
};

// `text` defines `<prefix>_chain(first, passed)`, for arrays `passed` of each power of two up to
// `vector_width`. `first`, the index of the first element, is a multiple of that array's length.
struct ChainSource {
  std::string text;
  int64_t vector_width;
};

// Adds the chain's buffers and arguments to the launch.
ChainSource bind_chain(Launch& launch, const Chain& chain, const ChainSite& site);

}  // namespace pumice::ops
