// The sparse operators for which ATen's own functions serve. They only call other operators, and
// never read a tensor's memory themselves.
#include <ATen/ops/_coalesced_native.h>
#include <ATen/ops/_conj_physical_native.h>
#include <ATen/ops/_indices_native.h>
#include <ATen/ops/_nnz_native.h>
#include <ATen/ops/_sparse_broadcast_to_native.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors_native.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_native.h>
#include <ATen/ops/_values_native.h>
#include <ATen/ops/abs_native.h>
#include <ATen/ops/add_native.h>
#include <ATen/ops/angle_native.h>
#include <ATen/ops/any_native.h>
#include <ATen/ops/asin_native.h>
#include <ATen/ops/asinh_native.h>
#include <ATen/ops/atan_native.h>
#include <ATen/ops/atanh_native.h>
#include <ATen/ops/cat_native.h>
#include <ATen/ops/ccol_indices_native.h>
#include <ATen/ops/ceil_native.h>
#include <ATen/ops/clone_native.h>
#include <ATen/ops/col_indices_native.h>
#include <ATen/ops/conj_physical_native.h>
#include <ATen/ops/copy_native.h>
#include <ATen/ops/copy_sparse_to_sparse_native.h>
#include <ATen/ops/crow_indices_native.h>
#include <ATen/ops/deg2rad_native.h>
#include <ATen/ops/dense_dim_native.h>
#include <ATen/ops/div_native.h>
#include <ATen/ops/empty_like_native.h>
#include <ATen/ops/empty_native.h>
#include <ATen/ops/erf_native.h>
#include <ATen/ops/erfinv_native.h>
#include <ATen/ops/expm1_native.h>
#include <ATen/ops/fill_native.h>
#include <ATen/ops/floor_divide_native.h>
#include <ATen/ops/floor_native.h>
#include <ATen/ops/frac_native.h>
#include <ATen/ops/indices_native.h>
#include <ATen/ops/is_coalesced_native.h>
#include <ATen/ops/is_pinned_native.h>
#include <ATen/ops/isinf_native.h>
#include <ATen/ops/isnan_native.h>
#include <ATen/ops/isneginf_native.h>
#include <ATen/ops/isposinf_native.h>
#include <ATen/ops/log1p_native.h>
#include <ATen/ops/mul_native.h>
#include <ATen/ops/mv_native.h>
#include <ATen/ops/nan_to_num_native.h>
#include <ATen/ops/narrow_copy_native.h>
#include <ATen/ops/native_norm_native.h>
#include <ATen/ops/neg_native.h>
#include <ATen/ops/norm_native.h>
#include <ATen/ops/normal_native.h>
#include <ATen/ops/permute_native.h>
#include <ATen/ops/pow_native.h>
#include <ATen/ops/rad2deg_native.h>
#include <ATen/ops/relu_native.h>
#include <ATen/ops/resize_as_sparse_native.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/round_native.h>
#include <ATen/ops/row_indices_native.h>
#include <ATen/ops/select_copy_native.h>
#include <ATen/ops/select_native.h>
#include <ATen/ops/sgn_native.h>
#include <ATen/ops/sign_native.h>
#include <ATen/ops/signbit_native.h>
#include <ATen/ops/sin_native.h>
#include <ATen/ops/sinh_native.h>
#include <ATen/ops/sparse_dim_native.h>
#include <ATen/ops/sparse_resize_and_clear_native.h>
#include <ATen/ops/sparse_resize_native.h>
#include <ATen/ops/sqrt_native.h>
#include <ATen/ops/sub_native.h>
#include <ATen/ops/sum_native.h>
#include <ATen/ops/tan_native.h>
#include <ATen/ops/tanh_native.h>
#include <ATen/ops/threshold_backward_native.h>
#include <ATen/ops/trunc_native.h>
#include <ATen/ops/unsqueeze_native.h>
#include <ATen/ops/values_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/zero_native.h>
#include <ATen/ops/zeros_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "gpu/stream/operator_scope.h"

namespace pumice::aten {
namespace {

using at::Tensor;
namespace native = at::native;

template <class Argument>
void enter_device(c10::OptionalDeviceGuard& guard, const Argument& argument) {
  std::optional<c10::Device> device;
  if constexpr (std::is_same_v<Argument, Tensor>) {
    device = argument.device();
  } else if constexpr (std::is_same_v<Argument, std::optional<c10::Device>>) {
    device = argument;
  }
  if (device && device->is_privateuseone()) guard.reset_device(*device);
}

// ATen makes a COO tensor on the current device, so that is set to the last one named.
template <class Result, class... Arguments>
void add(torch::Library& library, const char* name, Result (*function)(Arguments...)) {
  library.impl(name, [=](Arguments... arguments) -> Result {
    c10::OptionalDeviceGuard guard;
    (enter_device(guard, arguments), ...);
    const gpu::OperatorScope scope(name);
    return function(arguments...);
  });
}

// Picks among overloads by their parameters.
template <class... Arguments>
constexpr auto taking = []<class Result>(Result (*function)(Arguments...)) { return function; };

// The operators that keep zeros, and so apply to the values alone. `kind` ends ATen's name.
#define WITHOUT_IN_PLACE(name, kind)          \
  add(library, #name, native::name##_##kind); \
  add(library, #name ".out", native::name##_##kind##_out)
#define UNARY(name, kind)       \
  WITHOUT_IN_PLACE(name, kind); \
  add(library, #name "_", native::name##_##kind##_)
#define COMMON_UNARY(kind)                     \
  UNARY(abs, kind);                            \
  UNARY(asin, kind);                           \
  UNARY(asinh, kind);                          \
  UNARY(atan, kind);                           \
  UNARY(atanh, kind);                          \
  UNARY(ceil, kind);                           \
  UNARY(deg2rad, kind);                        \
  UNARY(erf, kind);                            \
  UNARY(erfinv, kind);                         \
  UNARY(expm1, kind);                          \
  UNARY(floor, kind);                          \
  UNARY(frac, kind);                           \
  UNARY(log1p, kind);                          \
  UNARY(rad2deg, kind);                        \
  UNARY(round, kind);                          \
  UNARY(sgn, kind);                            \
  UNARY(sign, kind);                           \
  UNARY(sin, kind);                            \
  UNARY(sinh, kind);                           \
  UNARY(sqrt, kind);                           \
  UNARY(tan, kind);                            \
  UNARY(tanh, kind);                           \
  UNARY(trunc, kind);                          \
  WITHOUT_IN_PLACE(isneginf, kind);            \
  WITHOUT_IN_PLACE(isposinf, kind);            \
  WITHOUT_IN_PLACE(signbit, kind);             \
  add(library, "isinf", native::isinf_##kind); \
  add(library, "isnan", native::isnan_##kind); \
  add(library, "relu", native::relu_##kind);   \
  add(library, "relu_", native::relu_##kind##_)

void add_coo_storage(torch::Library& library) {
  add(library, "_sparse_coo_tensor_with_dims", native::new_with_dims_sparse);
  add(library, "_sparse_coo_tensor_with_dims_and_tensors",
      native::new_with_dims_and_tensor_sparse_symint);
  add(library, "empty.memory_format", native::empty_sparse);
  add(library, "empty_like", native::empty_like_sparse_coo);
  add(library, "zeros.out", native::zeros_sparse_out);
  add(library, "zero_", native::zero_sparse_);
  add(library, "clone", native::clone_sparse);
  add(library, "copy_", native::copy_sparse_wrapper_);
  add(library, "copy_sparse_to_sparse_", native::copy_sparse_);
  add(library, "resize_as_sparse_", native::resize_as_sparse_);
  add(library, "sparse_resize_", native::sparse_resize_);
  add(library, "sparse_resize_and_clear_", native::sparse_resize_and_clear_);
  add(library, "sparse_dim", native::sparse_dim_sparse);
  add(library, "dense_dim", native::dense_dim_sparse);
  add(library, "_dimI", native::sparse_dim_sparse);
  add(library, "_dimV", native::dense_dim_sparse);
  add(library, "_nnz", native::_nnz_sparse);
  add(library, "indices", native::indices_sparse);
  add(library, "values", native::values_sparse);
  add(library, "_indices", native::_indices_sparse);
  add(library, "_values", native::_values_sparse);
  add(library, "is_coalesced", native::is_coalesced_sparse);
  add(library, "_coalesced_", native::_coalesced_sparse_);
  add(library, "is_pinned", native::is_pinned_sparse_coo);
}

void add_coo_shapes(torch::Library& library) {
  add(library, "_sparse_broadcast_to", native::sparse_broadcast_to);
  add(library, "cat", native::cat_sparse);
  add(library, "narrow_copy", native::narrow_copy_sparse);
  add(library, "permute", native::permute_sparse_coo);
  add(library, "unsqueeze", native::unsqueeze_sparse);
  add(library, "view_as_complex", native::view_as_complex_sparse);
  add(library, "view_as_real", native::view_as_real_sparse);
}

void add_coo_arithmetic(torch::Library& library) {
  using In = const Tensor&;
  using Out = Tensor&;
  using Mode = std::optional<std::string_view>;
  COMMON_UNARY(sparse);
  UNARY(nan_to_num, sparse);
  add(library, "neg", native::neg_sparse);
  add(library, "neg_", native::neg_sparse_);
  add(library, "neg.out", native::neg_out_sparse);
  add(library, "conj_physical.out", native::conj_physical_out_sparse);
  add(library, "threshold_backward", native::threshold_backward_sparse);
  add(library, "threshold_backward.grad_input", native::threshold_backward_sparse_out);
  add(library, "add.Tensor", native::add_sparse);
  add(library, "add_.Tensor", native::add_sparse_);
  add(library, "sub.Tensor", native::sub_sparse);
  add(library, "sub_.Tensor", native::sub_sparse_);
  add(library, "sub.out", native::sub_out_sparse);
  add(library, "mul.Tensor", native::mul_sparse);
  add(library, "mul_.Tensor", native::mul_sparse_);
  add(library, "div.Tensor", taking<In, In>(native::div_sparse));
  add(library, "div_.Tensor", taking<Out, In>(native::div_sparse_));
  add(library, "div.out", taking<In, In, Out>(native::div_out_sparse_zerodim));
  add(library, "div.Tensor_mode", taking<In, In, Mode>(native::div_sparse));
  add(library, "div_.Tensor_mode", taking<Out, In, Mode>(native::div_sparse_));
  add(library, "div.out_mode", taking<In, In, Mode, Out>(native::div_out_sparse_zerodim));
  add(library, "floor_divide", native::floor_divide_sparse);
  add(library, "floor_divide_.Tensor", native::floor_divide_sparse_);
  add(library, "floor_divide.out", native::floor_divide_out_sparse_zerodim);
  add(library, "pow.Tensor_Scalar", native::pow_sparse_scalar);
  add(library, "pow.Tensor_Scalar_out", native::pow_out_sparse_scalar);
  add(library, "mv", native::mv_sparse);
}

void add_coo_reductions(torch::Library& library) {
  using Norm = Tensor (*)(const Tensor&, const std::optional<at::Scalar>&, at::IntArrayRef, bool,
                          std::optional<at::ScalarType>);
  add(library, "any", native::any_sparse);
  add(library, "sum", native::sum_coo);
  add(library, "sum.dim_IntList", native::sum_sparse_coo);
  add(library, "native_norm", taking<const Tensor&, const at::Scalar&>(native::norm_sparse));
  add(library, "native_norm.ScalarOpt_dim_dtype", static_cast<Norm>(native::norm_sparse));
  add(library, "norm.ScalarOpt_dim", native::sparse_norm);
  add(library, "norm.ScalarOpt_dim_dtype", native::sparse_dtype_norm);
}

void add_compressed_storage(torch::Library& library) {
  add(library, "empty.memory_format", native::empty_sparse_compressed);
  add(library, "empty_like", native::empty_like_sparse_csr);
  add(library, "zero_", native::zero_sparse_csr_);
  add(library, "fill_.Scalar", native::fill_sparse_csr_);
  add(library, "normal_", native::normal_sparse_csr_);
  add(library, "clone", native::clone_sparse_compressed);
  add(library, "copy_", native::copy_sparse_compressed_);
  add(library, "resize_", native::resize_sparse_csr_);
  add(library, "resize_as_sparse_", native::resize_as_sparse_compressed_);
  add(library, "select.int", native::select_sparse_csr);
  add(library, "select_copy.int", native::select_copy_sparse_csr);
  add(library, "sparse_dim", native::sparse_dim_sparse_csr);
  add(library, "dense_dim", native::dense_dim_sparse_csr);
  add(library, "_nnz", native::_nnz_sparse_csr);
  add(library, "crow_indices", native::crow_indices_sparse_csr);
  add(library, "col_indices", native::col_indices_sparse_csr);
  add(library, "ccol_indices", native::ccol_indices_sparse_csr);
  add(library, "row_indices", native::row_indices_sparse_csr);
  add(library, "values", native::values_sparse_csr);
  add(library, "is_pinned", native::is_pinned_sparse_compressed);
}

void add_compressed_arithmetic(torch::Library& library) {
  COMMON_UNARY(sparse_csr);
  UNARY(neg, sparse_csr);
  WITHOUT_IN_PLACE(angle, sparse_csr);
  add(library, "_conj_physical", native::conj_physical_sparse_csr);
  add(library, "conj_physical_", native::conj_physical_sparse_csr_);
  add(library, "conj_physical.out", native::conj_physical_sparse_csr_out);
  add(library, "threshold_backward", native::threshold_backward_sparse_compressed);
  add(library, "threshold_backward.grad_input", native::threshold_backward_sparse_compressed_out);
  add(library, "add.Tensor", native::add_sparse_csr);
  add(library, "add_.Tensor", native::add_sparse_csr_);
  add(library, "mul.Tensor", native::mul_sparse_csr);
  add(library, "mul_.Tensor", native::mul_sparse_csr_);
  add(library, "mul.out", native::mul_out_sparse_csr);
  add(library, "mul.Scalar", native::mul_scalar_sparse_csr);
  add(library, "mul_.Scalar", native::mul__scalar_sparse_csr);
  add(library, "sum", native::sum_csr);
  add(library, "sum.dim_IntList", native::sum_sparse_compressed);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  add_coo_storage(library);
  add_coo_shapes(library);
  add_coo_arithmetic(library);
  add_coo_reductions(library);
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  add_compressed_storage(library);
  add_compressed_arithmetic(library);
}

}  // namespace pumice::aten
