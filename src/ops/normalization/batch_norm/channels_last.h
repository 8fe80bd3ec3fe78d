// The first pass of batch norm's two reductions, where channels are innermost. A row mapping would
// merge each channel of a vector in turn, which takes longer than reading a small image.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// The partial results of each channel, for each of the workgroups that share its pixels.
class ChannelPartials {
 public:
  // Whether a tensor is dense, with enough channels innermost.
  static bool suits(const View& view);

  // Finds the moments of `input`.
  ChannelPartials(Device& device, const View& input);

  // Finds sum(gradient) and sum(gradient * (input - mean)).
  ChannelPartials(Device& device, const View& input, const View& gradient, const View& mean);

  // Queues a shader that includes channel_teams.glsl, with a team of threads for each channel.
  void merge_in(Launch& launch) const;

 private:
  void run(Launch& launch, const View& input, int64_t steps) const;

  Scratch partials_;
};

}  // namespace pumice::ops
