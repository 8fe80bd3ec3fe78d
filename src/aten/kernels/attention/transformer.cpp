// The inference fast path of nn.MultiheadAttention and nn.TransformerEncoder, which they take when
// no gradient is needed.
#include <ATen/ops/_native_multi_head_attention.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <cmath>
#include <limits>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"

namespace pumice::aten {
namespace {

// The mask_type of a (batch, key) padding mask. Masks of the other types broadcast as they are.
constexpr int64_t kPaddingMask = 1;

struct Heads {
  Tensor query;
  Tensor key;
  Tensor value;
};

Heads project(const Tensor& query, const Tensor& key, const Tensor& value, int64_t heads,
              const Tensor& weight, const Tensor& bias) {
  const int64_t embed_dim = query.size(2);
  const Tensor packed_qkv =
      query.is_same(key) && key.is_same(value) ? at::linear(query, weight, bias) : Tensor();
  const auto project_one = [&](const Tensor& input, int64_t index) {
    const int64_t first = index * embed_dim;
    const Tensor projected = packed_qkv.defined()
                                 ? packed_qkv.narrow(2, first, embed_dim)
                                 : at::linear(input, weight.narrow(0, first, embed_dim),
                                              bias.narrow(0, first, embed_dim));
    return projected.view({input.size(0), input.size(1), heads, embed_dim / heads}).transpose(1, 2);
  };
  return {project_one(query, 0), project_one(key, 1), project_one(value, 2)};
}

// These operators mask a (query, key) pair wherever the mask is not zero, whatever its dtype.
OptionalTensor additive_mask(const OptionalTensor& mask, std::optional<int64_t> type,
                             const Tensor& query) {
  if (!mask || !mask->defined()) return std::nullopt;
  Tensor hidden = mask->to(at::kBool);
  if (type == kPaddingMask && hidden.dim() == 2) hidden = hidden.unsqueeze(1).unsqueeze(1);
  return query.new_zeros(hidden.sizes())
      .masked_fill_(hidden, -std::numeric_limits<double>::infinity());
}

std::tuple<Tensor, Tensor> multi_head_attention(const Tensor& query, const Tensor& key,
                                                const Tensor& value, int64_t embed_dim,
                                                int64_t heads, const Tensor& in_weight,
                                                const Tensor& in_bias, const Tensor& out_weight,
                                                const Tensor& out_bias, const OptionalTensor& mask,
                                                bool needs_weights, bool averages_weights,
                                                std::optional<int64_t> mask_type) {
  TORCH_CHECK(query.dim() == 3 && query.size(2) == embed_dim, "expected a 3-D `query` with ",
              embed_dim, " features, but got size ", query.sizes());
  TORCH_CHECK(query.sizes() == key.sizes() && key.sizes() == value.sizes(),
              "expected `query`/`key`/`value` shapes to match");
  TORCH_CHECK(in_weight.sizes() == IntArrayRef({3 * embed_dim, embed_dim}) &&
                  in_bias.sizes() == IntArrayRef({3 * embed_dim}),
              "expected `qkv_weight` and `qkv_bias` to project embed_dim features to 3x embed_dim");
  TORCH_CHECK(heads > 0 && embed_dim % heads == 0, "`embed_dim` must divide evenly by `num_heads`");
  if (query.numel() == 0) return {query.clone(), Tensor()};

  const Heads split = project(query, key, value, heads, in_weight, in_bias);
  const OptionalTensor added = additive_mask(mask, mask_type, split.query);
  Tensor probabilities;
  Tensor attended;
  if (needs_weights) {
    const double scale = 1 / std::sqrt(static_cast<double>(split.query.size(3)));
    probabilities = split.query.mul(scale).matmul(split.key.mT());
    if (added) probabilities.add_(*added);
    probabilities = probabilities.softmax(-1);
    attended = probabilities.matmul(split.value);
    if (averages_weights) probabilities = probabilities.mean(1);
  } else {
    attended = at::scaled_dot_product_attention(split.query, split.key, split.value, added);
  }
  return {at::linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias), probabilities};
}

Tensor encoder_layer(const Tensor& source, int64_t embed_dim, int64_t heads,
                     const Tensor& in_weight, const Tensor& in_bias, const Tensor& out_weight,
                     const Tensor& out_bias, bool uses_gelu, bool normalises_first, double epsilon,
                     const Tensor& norm1_weight, const Tensor& norm1_bias,
                     const Tensor& norm2_weight, const Tensor& norm2_bias,
                     const Tensor& linear1_weight, const Tensor& linear1_bias,
                     const Tensor& linear2_weight, const Tensor& linear2_bias,
                     const OptionalTensor& mask, std::optional<int64_t> mask_type) {
  if (source.numel() == 0) return source.clone();
  const auto attend = [&](const Tensor& x) {
    return std::get<0>(at::_native_multi_head_attention(x, x, x, embed_dim, heads, in_weight,
                                                        in_bias, out_weight, out_bias, mask, false,
                                                        false, mask_type));
  };
  const auto feed_forward = [&](const Tensor& x) {
    Tensor hidden = at::linear(x, linear1_weight, linear1_bias);
    return at::linear(uses_gelu ? at::gelu_(hidden) : hidden.relu_(), linear2_weight, linear2_bias);
  };
  // The addition is not in place, because under autocast the branch has a narrower dtype than the
  // residual stream.
  const auto residual = [&](const Tensor& x, const auto& branch, const Tensor& weight,
                            const Tensor& bias) -> Tensor {
    if (normalises_first)
      return branch(at::layer_norm(x, {embed_dim}, weight, bias, epsilon)).add(x);
    return at::layer_norm(branch(x).add(x), {embed_dim}, weight, bias, epsilon);
  };
  return residual(residual(source, attend, norm1_weight, norm1_bias), feed_forward, norm2_weight,
                  norm2_bias);
}

// Always false: on true, nn.TransformerEncoder would switch to nested tensors, which this device
// lacks.
bool is_left_aligned(const Tensor& /*source*/, const Tensor& /*mask*/) { return false; }

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_native_multi_head_attention", multi_head_attention);
  add_kernel(library, "_transformer_encoder_layer_fwd", encoder_layer);
  add_kernel(library, "_nested_tensor_from_mask_left_aligned", is_left_aligned);
}

}  // namespace pumice::aten
