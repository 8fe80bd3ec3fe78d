// The launch setup that the FlashAttention forward and backward passes share.
#pragma once

#include <initializer_list>

#include "ops/attention/attention.h"
#include "ops/attention/tile_sizes.h"

namespace pumice::ops {

// Launches one FlashAttention pass, which writes `out`: O, dQ or dK. The caller binds the pass's
// other buffers, and lists in `other_views` all besides Q, K and V that are accessed by vectors.
class FlashLaunch : public Launch {
 public:
  FlashLaunch(Device& device, const Attention& attention, const AttentionTiling& tiling,
              const View& out, std::initializer_list<const View*> other_views);

  void run() { run_groups(groups_); }

 private:
  int64_t groups_;
  std::optional<Scratch> tile_lists_;
};

}  // namespace pumice::ops
