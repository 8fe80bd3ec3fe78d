// PyTorch's own linear layers with int8 and int4 weights.
#include "ops/quantized/weight_only.h"

#include "aten/core/kernel.h"
#include "aten/core/tensors.h"
#include "aten/kernels/quantized/int4_packing.h"

namespace pumice::aten {
namespace {

Tensor empty_result(const Tensor& input, int64_t columns) {
  TORCH_CHECK(input.dim() == 2, "the input must have 2 dimensions, not ", input.dim());
  return empty({input.size(0), columns}, input.options());
}

Tensor weight_int8pack_mm(const Tensor& input, const Tensor& weight, const Tensor& scales) {
  TORCH_CHECK(weight.dim() == 2, "the weight must have 2 dimensions, not ", weight.dim());
  Tensor out = empty_result(input, weight.size(0));
  ops::linear_int8(gpu_of(out), view_of(input), view_of(weight), view_of(scales), view_of(out));
  return out;
}

Tensor convert_weight_to_int4pack(const Tensor& weight, int64_t inner_tiles) {
  const ops::View bytes = view_of(weight);
  const ops::Dims sizes = ops::int4_packed_sizes(bytes, inner_tiles);
  Tensor packed = empty({sizes.begin(), sizes.end()}, weight.options().dtype(at::kInt));
  ops::pack_int4(gpu_of(packed), bytes, view_of(packed));
  note_own_packing(packed);
  return packed;
}

Tensor weight_int4pack_mm(const Tensor& input, const Tensor& packed, int64_t group,
                          const Tensor& groups) {
  const ops::View weight = view_of(packed);
  Tensor out = empty_result(input, ops::count_int4_rows(weight));
  ops::linear_int4(gpu_of(out), view_of(input), weight, group, view_of(groups), view_of(out));
  refuse_cuda_packing(packed, group, groups);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_weight_int8pack_mm", weight_int8pack_mm);
  add_kernel(library, "_convert_weight_to_int4pack", convert_weight_to_int4pack);
  add_kernel(library, "_weight_int4pack_mm", weight_int4pack_mm);
}

}  // namespace pumice::aten
