// The FlashAttention backward pass: one dispatch of flash_backward.comp for dQ, and then one for dK
// and dV.
#include "ops/attention/attention.h"
#include "ops/attention/flash_launch.h"
#include "ops/attention/operands.h"

namespace pumice::ops {

void attend_backward(Device& device, const Attention& attention, const AttentionResult& result,
                     const View& result_grad, const AttentionGradients& gradients) {
  check_attention(attention, result);
  expect(is_like_result(attention, result_grad),
         "The gradient of fused attention does not fit its operands");
  if (attention.key.count() == 0) return;
  const Scratch deltas(device, DType::kFloat32, result.logsumexp.sizes);
  const Scratch normalisers(device, DType::kFloat32, result.logsumexp.sizes);

  FlashLaunch dq_pass(device, attention, AttentionPass::kBackwardDQ, gradients.query,
                      {&gradients.query, &result_grad, &result.output});
  dq_pass.read("result", result.output)
      .read("result_grad", result_grad)
      .read("logsumexp", result.logsumexp)
      .write("deltas", deltas.view())
      .write("normalisers", normalisers.view())
      .set_indices("result_strides", result.output.strides)
      .set_indices("result_grad_strides", result_grad.strides);
  dq_pass.run();

  FlashLaunch dkv_pass(device, attention, AttentionPass::kBackwardDKV, gradients.key,
                       {&gradients.key, &gradients.value, &result_grad});
  dkv_pass.read("result_grad", result_grad)
      .read("logsumexp", result.logsumexp)
      .read("deltas", deltas.view())
      .read("normalisers", normalisers.view())
      .write("value_grad", gradients.value)
      .set_indices("result_grad_strides", result_grad.strides)
      .set_indices("value_grad_strides", gradients.value.strides);
  dkv_pass.run();
}

}  // namespace pumice::ops
