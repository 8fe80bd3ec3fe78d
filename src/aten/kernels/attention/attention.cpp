// Fused scaled dot-product attention (SDPA), on the FlashAttention kernels of ops/attention.
// PyTorch asks a stub which back end to use, and composes the "math" one from other operators
// itself.
#include "ops/attention/attention.h"

#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/ScalarOps.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/empty_like.h>

#include "aten/core/generator.h"
#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"

namespace pumice::aten {
namespace {

// Uses sym_sizes(), because sizes are symbolic while a model is traced.
bool is_fusable(const Tensor& query, const Tensor& key, const Tensor& value, double dropout,
                bool allows_gqa) {
  const std::optional<DType> dtype = find_dtype(query.scalar_type());
  return dtype && ops::is_attention_dtype(*dtype) && key.dtype() == query.dtype() &&
         value.dtype() == query.dtype() && dropout >= 0 && dropout <= 1 &&
         ops::are_attention_shapes(query.sym_sizes(), key.sym_sizes(), value.sym_sizes(),
                                   allows_gqa);
}

// A mask's gradient is as large as the scores, so fusing would save nothing.
bool is_fusable_mask(const Tensor& mask, const Tensor& query, const Tensor& key) {
  if (mask.requires_grad() && at::GradMode::is_enabled()) return false;
  c10::SymDimVector scores(query.sym_sizes());
  scores.back() = key.sym_size(-2);
  return at::is_expandable_to(mask.sym_sizes(), scores);
}

// One kernel stands for all of the fused back ends that sdpa_kernel() can name.
int64_t choose_back_end(const Tensor& query, const Tensor& key, const Tensor& value,
                        const OptionalTensor& mask, double dropout, bool /*is_causal*/,
                        std::optional<double> /*scale*/, bool allows_gqa) {
  // A jagged tensor comes here once PyTorch has swallowed the refusal of its own attempt.
  TORCH_CHECK_NOT_IMPLEMENTED(!query.is_nested() && !key.is_nested() && !value.is_nested(),
                              "aten::scaled_dot_product_attention needs a nested tensor, which a "
                              "Vulkan device cannot hold; pad it, and pass a mask");
  const at::Context& context = at::globalContext();
  const bool may_fuse = context.userEnabledOverrideableSDP() || context.userEnabledFlashSDP() ||
                        context.userEnabledMemEfficientSDP() || context.userEnabledCuDNNSDP();
  // torch.func has no rules for the fused operator.
  const bool is_transformed =
      c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
  if (may_fuse && !is_transformed && is_fusable(query, key, value, dropout, allows_gqa) &&
      (!is_given(mask) || is_fusable_mask(*mask, query, key))) {
    return static_cast<int64_t>(at::SDPBackend::overrideable);
  }
  TORCH_CHECK(context.userEnabledMathSDP(),
              "No available kernel for scaled_dot_product_attention: these arguments need the math "
              "back end, which is turned off");
  return static_cast<int64_t>(at::SDPBackend::math);
}

ops::View heads_of(const Tensor& tensor) {
  return tensor.dim() == 4 ? view_of(tensor) : view_of(tensor).unsqueezed(0);
}

ops::Attention describe(const Tensor& query, const Tensor& key, const Tensor& value,
                        const OptionalTensor& mask, double dropout, bool is_causal,
                        std::optional<double> scale) {
  TORCH_CHECK(is_fusable(query, key, value, dropout, true),
              "Fused attention cannot take these arguments; call scaled_dot_product_attention");
  ops::Attention attention{.query = heads_of(query),
                           .key = heads_of(key),
                           .value = heads_of(value),
                           .is_causal = is_causal,
                           .dropout = dropout};
  attention.scale = scale.value_or(attention.default_scale());
  if (is_given(mask)) attention.set_mask(view_of(*mask));
  return attention;
}

// Allocates the output in the query's layout, as traced graphs expect. If the query's heads are
// interleaved in memory, so are the output's, and merging them needs no copy.
Tensor empty_result(const Tensor& query, int64_t head_dim) {
  at::DimVector sizes(query.sizes());
  sizes.back() = head_dim;
  if (query.is_contiguous()) return empty(sizes, query.options());
  if (head_dim == query.size(-1) && query.is_non_overlapping_and_dense()) {
    return empty_strided(sizes, query.strides(), query.options());
  }
  return empty_strided(sizes, at::infer_dense_strides(sizes, query.strides()), query.options());
}

// The Philox state is kept on the CPU, so that the backward pass reads it without waiting.
Tensor host_scalar(uint64_t bits) {
  return at::detail::scalar_tensor_static(static_cast<int64_t>(bits), at::kLong, at::kCPU);
}

std::tuple<Tensor, Tensor, Tensor, Tensor, c10::SymInt, c10::SymInt, Tensor, Tensor, Tensor> attend(
    const Tensor& query, const Tensor& key, const Tensor& value, const OptionalTensor& mask,
    double dropout, bool is_causal, bool returns_debug_mask, std::optional<double> scale) {
  TORCH_CHECK(!returns_debug_mask, "Fused attention has no debug mask to return");
  ops::Attention attention = describe(query, key, value, mask, dropout, is_causal, scale);
  Tensor seed;
  Tensor offset;
  if (dropout > 0) {
    const PhiloxState philox_state = next_philox_state(std::nullopt, query.device().index());
    attention.philox_state = {philox_state.seed, philox_state.offset};
    seed = host_scalar(philox_state.seed);
    offset = host_scalar(philox_state.offset);
  }
  Tensor result = empty_result(query, value.size(-1));
  Tensor logsumexp = empty({attention.batches(), attention.heads(), attention.queries()},
                           query.options().dtype(at::kFloat));
  ops::attend(gpu_of(query), attention, {heads_of(result), view_of(logsumexp)});
  return {std::move(result), std::move(logsumexp), Tensor(),          Tensor(), attention.queries(),
          attention.keys(),  std::move(seed),      std::move(offset), Tensor()};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> attend_backward(
    const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
    const Tensor& mask, std::array<bool, 4> grad_input_mask, const Tensor& result,
    const Tensor& logsumexp, const Tensor& /*query_starts*/, const Tensor& /*key_starts*/,
    int64_t /*max_query_length*/, int64_t /*max_key_length*/, double dropout, bool is_causal,
    const Tensor& seed, const Tensor& offset, std::optional<double> scale) {
  if (!grad.defined()) return {};
  TORCH_CHECK(!grad_input_mask[3], "Fused attention has no gradient for its mask");
  ops::Attention attention = describe(query, key, value, mask, dropout, is_causal, scale);
  if (dropout > 0) {
    attention.philox_state = {static_cast<uint64_t>(seed.item<int64_t>()),
                              static_cast<uint64_t>(offset.item<int64_t>())};
  }
  Tensor query_grad = at::empty_like(query);
  Tensor key_grad = at::empty_like(key);
  Tensor value_grad = at::empty_like(value);
  ops::attend_backward(gpu_of(query), attention, {heads_of(result), view_of(logsumexp)},
                       heads_of(grad),
                       {heads_of(query_grad), heads_of(key_grad), heads_of(value_grad)});
  return {std::move(query_grad), std::move(key_grad), std::move(value_grad), Tensor()};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_back_end);
  add_kernel(library, "_fused_sdp_choice", choose_back_end);
  add_kernel(library, "_scaled_dot_product_fused_attention_overrideable", attend);
  add_kernel(library, "_scaled_dot_product_fused_attention_overrideable_backward", attend_backward);
}

}  // namespace pumice::aten
