// cat, from which PyTorch makes stack, hstack and their kin.
#include <ATen/core/IListRef.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/cat_meta.h>

#include "aten/core/structured.h"
#include "ops/data_movement/concatenate/concatenate.h"

namespace pumice::aten {
namespace {

// Empty tensors are passed over, because one of shape (0,) may join any others.
void cat(const at::ITensorListRef& tensors, int64_t dim, const Tensor& out) {
  if (out.numel() == 0) return;
  const auto along = static_cast<int>(c10::maybe_wrap_dim(dim, out.dim()));
  c10::SmallVector<ops::View, 4> parts;
  parts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() > 0) parts.push_back(view_of(tensor));
  }
  ops::concatenate(gpu_of(out), {parts.data(), parts.size()}, along, view_of(out));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<at::meta::structured_cat>(library, {"cat", "cat.out"}, cat);
}

}  // namespace pumice::aten
