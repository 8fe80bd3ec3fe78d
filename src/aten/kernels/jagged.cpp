// The two conversions on which PyTorch's Python builds nested tensors of layout torch.jagged.
#include "ops/jagged/jagged.h"

#include <cmath>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

const Tensor& only_offsets(at::TensorList offsets) {
  TORCH_CHECK_NOT_IMPLEMENTED(offsets.size() == 1, "only a single jagged dim is supported");
  TORCH_CHECK(offsets[0].dim() == 1 && offsets[0].numel() > 0,
              "expected 1D offsets with at least one element, but got ", offsets[0].sizes());
  return offsets[0];
}

// Joins the dimensions from `first` on, if there are any, into one of features.
Tensor with_features(const Tensor& tensor, int64_t first) {
  return tensor.unsqueeze(-1).flatten(first);
}

// For an integer dtype, an infinity stands for the extreme of its sign.
Scalar padding_for(at::ScalarType dtype, double padding) {
  if (!at::isIntegralType(dtype, /*includeBool=*/false) || !std::isinf(padding)) return padding;
  const bool is_signed = at::isSignedType(dtype);
  const uint64_t highest = ~uint64_t{0} >> (64 - 8 * at::elementSize(dtype) + (is_signed ? 1 : 0));
  return static_cast<int64_t>(padding > 0 ? highest : is_signed ? ~highest : 0);
}

Tensor to_padded(const Tensor& values, at::TensorList all_offsets, IntArrayRef max_lengths,
                 double padding) {
  const Tensor& offsets = only_offsets(all_offsets);
  TORCH_CHECK(max_lengths.size() == 1, "expected one max length, but got ", max_lengths);
  TORCH_CHECK(values.dim() >= 1, "expected values with at least one dimension");
  at::DimVector sizes{offsets.numel() - 1, max_lengths[0]};
  sizes.append(values.sizes().begin() + 1, values.sizes().end());
  Tensor padded = empty(sizes, values.options());
  const Tensor rows = with_features(values, 1);
  ops::jagged_to_padded(gpu_of(values), view_of(rows), view_of(offsets),
                        padding_for(values.scalar_type(), padding),
                        view_of(with_features(padded, 2)));
  return padded;
}

// Without `total_length`, this waits for the last offset.
Tensor to_jagged(const Tensor& padded, at::TensorList all_offsets,
                 std::optional<int64_t> total_length) {
  const Tensor& offsets = only_offsets(all_offsets);
  TORCH_CHECK(padded.dim() >= 2, "expected padded dim >= 2, but padded.dim() == ", padded.dim());
  at::DimVector sizes(padded.sizes().slice(1));
  sizes[0] = total_length ? *total_length : offsets[-1].item<int64_t>();
  Tensor values = empty(sizes, padded.options());
  const Tensor sequences = with_features(padded, 2);
  ops::padded_to_jagged(gpu_of(padded), view_of(sequences), view_of(offsets),
                        view_of(with_features(values, 1)));
  return values;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_jagged_to_padded_dense_forward", to_padded);
  add_kernel(library, "_padded_dense_to_jagged_forward", to_jagged);
}

}  // namespace pumice::aten
