// Chooses among the algorithms of fused attention.
#include "ops/attention/attention.h"

#include "ops/attention/chunked.h"
#include "ops/attention/flash.h"
#include "ops/attention/flash_decode.h"
#include "ops/attention/key_spans.h"
#include "ops/attention/operands.h"

namespace pumice::ops {

void attend(Device& device, const Attention& given, const AttentionResult& result) {
  check_attention(given, result);
  if (result.output.count() == 0) return;
  const bool decodes = suits_flash_decode(device, given);
  const auto tiling =
      decodes ? std::nullopt : choose_flash_tiling(device, given, AttentionPass::kForward);
  if (!decodes && !tiling) return chunked_forward(device, given, result);

  Attention attention = given;
  const std::optional<Scratch> spans = add_key_spans(device, attention);
  if (!tiling) return flash_decode(device, attention, result);
  flash_forward(device, attention, *tiling, result);
}

void attend_backward(Device& device, const Attention& attention, const AttentionResult& result,
                     const View& result_grad, const AttentionGradients& gradients) {
  check_attention(attention, result);
  expect(is_like_result(attention, result_grad),
         "The gradient of fused attention does not fit its operands");
  if (attention.key.count() == 0) return;
  const auto dq = choose_flash_tiling(device, attention, AttentionPass::kBackwardDQ);
  const auto dkv = choose_flash_tiling(device, attention, AttentionPass::kBackwardDKV);
  if (!dq || !dkv) return chunked_backward(device, attention, result_grad, gradients);
  Attention with_spans = attention;
  const std::optional<Scratch> spans = add_key_spans(device, with_spans);
  flash_backward(device, with_spans, *dq, *dkv, result, result_grad, gradients);
}

}  // namespace pumice::ops
