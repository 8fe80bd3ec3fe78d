// Softmax and log-softmax, with their gradients.
#include "ops/normalization/softmax/softmax.h"

#include <ATen/ops/_log_softmax_backward_data_meta.h>
#include <ATen/ops/_log_softmax_meta.h>
#include <ATen/ops/_softmax_backward_data.h>
#include <ATen/ops/_softmax_backward_data_meta.h>
#include <ATen/ops/_softmax_meta.h>

#include <cmath>

#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using ops::SoftmaxKind;

void check_is_float(const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(),
                              "\"softmax_vulkan\" not implemented for '", tensor.scalar_type(),
                              "'");
}

int wrapped(int64_t dim, const Tensor& tensor) {
  return static_cast<int>(c10::maybe_wrap_dim(dim, tensor.dim()));
}

template <SoftmaxKind kKind>
void softmax(const Tensor& self, int64_t dim, bool half_to_float, const Tensor& out) {
  TORCH_CHECK(!half_to_float || self.scalar_type() == at::kHalf,
              "conversion is supported for Half type only");
  const int along = wrapped(dim, self);
  if (self.numel() == 0) return;
  check_is_float(self);
  ops::softmax(gpu_of(out), kKind, view_of(self), along, view_of(out));
}

template <SoftmaxKind kKind>
void backward(const Tensor& gradient, const Tensor& result, int64_t dim,
              at::ScalarType /*input_dtype*/, const Tensor& out) {
  TORCH_CHECK(gradient.sizes() == result.sizes(), "expected a gradient of size ", result.sizes(),
              " but got ", gradient.sizes());
  if (out.numel() == 0) return;
  check_is_float(gradient);
  check_is_float(result);
  ops::softmax_backward(gpu_of(out), kKind, view_of(gradient), view_of(result), wrapped(dim, out),
                        view_of(out));
}

Tensor safe_softmax(const Tensor& self, int64_t dim, std::optional<at::ScalarType> dtype) {
  const at::ScalarType type = dtype.value_or(self.scalar_type());
  const bool kernel_widens = type == at::kFloat && at::isReducedFloatingType(self.scalar_type());
  Tensor out = empty(self.sizes(), self.options().dtype(type));
  softmax<SoftmaxKind::kSafe>(kernel_widens ? self : self.to(type), dim, false, out);
  return out;
}

// The masks of nn.MultiheadAttention, for scores of (batch, heads, queries, keys).
constexpr int64_t kAttentionMask = 0;
constexpr int64_t kPaddingMask = 1;
constexpr int64_t kWholeMask = 2;

Tensor masked_softmax(const Tensor& self, const Tensor& mask, std::optional<int64_t> dim,
                      std::optional<int64_t> mask_type) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "Mask should be a boolean tensor");
  TORCH_CHECK(mask_type.has_value(), "Mask Type should be defined");
  TORCH_CHECK(*mask_type >= kAttentionMask && *mask_type <= kWholeMask,
              "Mask Type should be 0 (src_mask) or 1 (src_key_padding_mask), or 2 (default_mask)");
  Tensor hidden = mask;
  if (mask.dim() != 2 || self.dim() != 4 || *mask_type == kWholeMask) {
    TORCH_CHECK(mask.sizes() == self.sizes(),
                "For mask_type == 2 mask shape should match input shape");
  } else if (*mask_type == kPaddingMask) {
    TORCH_CHECK(mask.sizes() == IntArrayRef({self.size(0), self.size(2)}),
                "For mask_type == 1 mask shape should be (B, L)");
    hidden = mask.unsqueeze(1).unsqueeze(1);
  } else {
    TORCH_CHECK(mask.sizes() == IntArrayRef({self.size(2), self.size(2)}),
                "For mask_type == 0 mask shape should be (L, L)");
  }
  return self.masked_fill(hidden, -INFINITY).softmax(dim.value_or(-1));
}

Tensor masked_softmax_backward(const Tensor& gradient, const Tensor& result, const Tensor& mask,
                               std::optional<int64_t> dim) {
  TORCH_CHECK(mask.sizes() == gradient.sizes(), "Mask shape should match grad shape");
  TORCH_CHECK(mask.scalar_type() == at::kBool, "Mask should be a boolean tensor");
  return at::_softmax_backward_data(gradient.masked_fill(mask, 0), result.masked_fill(mask, 0),
                                    dim.value_or(-1), gradient.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured__softmax>(library, {"_softmax", "_softmax.out"},
                                      softmax<SoftmaxKind::kPlain>);
  add_structured<structured__log_softmax>(library, {"_log_softmax", "_log_softmax.out"},
                                          softmax<SoftmaxKind::kLog>);
  add_structured<structured__softmax_backward_data>(
      library, {"_softmax_backward_data", "_softmax_backward_data.out"},
      backward<SoftmaxKind::kPlain>);
  add_structured<structured__log_softmax_backward_data>(
      library, {"_log_softmax_backward_data", "_log_softmax_backward_data.out"},
      backward<SoftmaxKind::kLog>);
  add_kernel(library, "_safe_softmax", safe_softmax);
  add_kernel(library, "_masked_softmax", masked_softmax);
  add_kernel(library, "_masked_softmax_backward", masked_softmax_backward);
}

}  // namespace pumice::aten
