// What nn.MultiheadAttention and nn.TransformerEncoder call when they need no gradient.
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

constexpr int64_t kPaddingMask = 1;  // of type (batch, key); the others broadcast as they are

struct Heads {
  Tensor query;
  Tensor key;
  Tensor value;
};

Heads project(const Tensor& query, const Tensor& key, const Tensor& value, int64_t heads,
              const Tensor& weight, const Tensor& bias) {
  const int64_t width = query.size(2);
  const Tensor together =
      query.is_same(key) && key.is_same(value) ? at::linear(query, weight, bias) : Tensor();
  const auto part = [&](const Tensor& input, int64_t number) {
    const int64_t first = number * width;
    const Tensor projected = together.defined() ? together.narrow(2, first, width)
                                                : at::linear(input, weight.narrow(0, first, width),
                                                             bias.narrow(0, first, width));
    return projected.view({input.size(0), input.size(1), heads, width / heads}).transpose(1, 2);
  };
  return {part(query, 0), part(key, 1), part(value, 2)};
}

// These operators hide a pair wherever the mask is not zero, whatever its dtype.
OptionalTensor additive_mask(const OptionalTensor& mask, std::optional<int64_t> type,
                             const Tensor& query) {
  if (!mask || !mask->defined()) return std::nullopt;
  Tensor hidden = mask->to(at::kBool);
  if (type == kPaddingMask && hidden.dim() == 2) hidden = hidden.unsqueeze(1).unsqueeze(1);
  return query.new_zeros(hidden.sizes())
      .masked_fill_(hidden, -std::numeric_limits<double>::infinity());
}

std::tuple<Tensor, Tensor> multi_head_attention(const Tensor& query, const Tensor& key,
                                                const Tensor& value, int64_t width, int64_t heads,
                                                const Tensor& in_weight, const Tensor& in_bias,
                                                const Tensor& out_weight, const Tensor& out_bias,
                                                const OptionalTensor& mask, bool needs_weights,
                                                bool averages_weights,
                                                std::optional<int64_t> mask_type) {
  TORCH_CHECK(query.dim() == 3 && query.size(2) == width, "expected a 3-D `query` with ", width,
              " features, but got size ", query.sizes());
  TORCH_CHECK(query.sizes() == key.sizes() && key.sizes() == value.sizes(),
              "expected `query`/`key`/`value` shapes to match");
  TORCH_CHECK(in_weight.sizes() == IntArrayRef({3 * width, width}) &&
                  in_bias.sizes() == IntArrayRef({3 * width}),
              "expected `qkv_weight` and `qkv_bias` to project embed_dim features to 3x embed_dim");
  TORCH_CHECK(heads > 0 && width % heads == 0, "`embed_dim` must divide evenly by `num_heads`");
  if (query.numel() == 0) return {query.clone(), Tensor()};

  const Heads split = project(query, key, value, heads, in_weight, in_bias);
  const OptionalTensor added = additive_mask(mask, mask_type, split.query);
  Tensor weights;
  Tensor attended;
  if (needs_weights) {
    const double scale = 1 / std::sqrt(static_cast<double>(split.query.size(3)));
    weights = split.query.mul(scale).matmul(split.key.mT());
    if (added) weights.add_(*added);
    weights = weights.softmax(-1);
    attended = weights.matmul(split.value);
    if (averages_weights) weights = weights.mean(1);
  } else {
    attended = at::scaled_dot_product_attention(split.query, split.key, split.value, added);
  }
  return {at::linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias), weights};
}

Tensor encoder_layer(const Tensor& source, int64_t width, int64_t heads, const Tensor& in_weight,
                     const Tensor& in_bias, const Tensor& out_weight, const Tensor& out_bias,
                     bool uses_gelu, bool normalises_first, double epsilon,
                     const Tensor& norm1_weight, const Tensor& norm1_bias,
                     const Tensor& norm2_weight, const Tensor& norm2_bias,
                     const Tensor& linear1_weight, const Tensor& linear1_bias,
                     const Tensor& linear2_weight, const Tensor& linear2_bias,
                     const OptionalTensor& mask, std::optional<int64_t> mask_type) {
  if (source.numel() == 0) return source.clone();
  const auto attend = [&](const Tensor& x) {
    return std::get<0>(at::_native_multi_head_attention(x, x, x, width, heads, in_weight, in_bias,
                                                        out_weight, out_bias, mask, false, false,
                                                        mask_type));
  };
  const auto feed_forward = [&](const Tensor& x) {
    Tensor hidden = at::linear(x, linear1_weight, linear1_bias);
    return at::linear(uses_gelu ? at::gelu_(hidden) : hidden.relu_(), linear2_weight, linear2_bias);
  };
  // Not in place: under autocast a branch is narrower than the trunk.
  const auto residual = [&](const Tensor& x, const auto& branch, const Tensor& weight,
                            const Tensor& bias) -> Tensor {
    if (normalises_first) return branch(at::layer_norm(x, {width}, weight, bias, epsilon)).add(x);
    return at::layer_norm(branch(x).add(x), {width}, weight, bias, epsilon);
  };
  return residual(residual(source, attend, norm1_weight, norm1_bias), feed_forward, norm2_weight,
                  norm2_bias);
}

// nn.TransformerEncoder turns to nested tensors, which the device lacks, if this says that it can.
bool is_left_aligned(const Tensor& /*source*/, const Tensor& /*mask*/) { return false; }

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_native_multi_head_attention", multi_head_attention);
  add_kernel(library, "_transformer_encoder_layer_fwd", encoder_layer);
  add_kernel(library, "_nested_tensor_from_mask_left_aligned", is_left_aligned);
}

}  // namespace pumice::aten
