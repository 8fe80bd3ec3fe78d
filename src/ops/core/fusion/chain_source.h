// Writes a chain as GLSL. Sizes and strides stay arguments, so new shapes seldom make new text.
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
  View leader;         // elements are numbered in the order of its memory
  std::string prefix;  // of every name
  DType compute_type;  // the kernel's own T
};

// `text` defines `<prefix>_run(first, passed)` for arrays `passed` of 1, 2, 4 ... `run` elements.
// `first` is a multiple of that length.
struct ChainSource {
  std::string text;
  int64_t run;
};

// Adds the chain's buffers and arguments to the launch.
ChainSource bind_chain(Launch& launch, const Chain& chain, const ChainSite& site);

}  // namespace pumice::ops
