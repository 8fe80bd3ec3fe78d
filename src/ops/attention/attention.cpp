// The forward pass of fused attention. The backward pass is in flash_backward.cpp.
#include "ops/attention/attention.h"

#include "ops/attention/flash_decode.h"
#include "ops/attention/flash_launch.h"
#include "ops/attention/operands.h"

namespace pumice::ops {

void attend(Device& device, const Attention& attention, const AttentionResult& result) {
  check_attention(attention, result);
  if (result.output.count() == 0) return;
  if (suits_flash_decode(device, attention)) return flash_decode(device, attention, result);
  FlashLaunch launch(device, attention, AttentionPass::kForward, result.output, {&result.output});
  launch.write("logsumexp", result.logsumexp);
  launch.run();
}

}  // namespace pumice::ops
