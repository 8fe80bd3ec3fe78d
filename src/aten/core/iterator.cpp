#include "aten/core/iterator.h"

namespace pumice::aten {

void Operands::add(const Tensor& tensor) {
  if (tensor.is_cpu() && tensor.dim() == 0) return add(tensor.item());
  operands_.at(size_) = views_.at(size_) = view_of(tensor);
  ++size_;
}

void Operands::add(const at::Scalar& scalar) { operands_.at(size_++) = scalar_of(scalar); }

void Operands::run(const ops::ElementwiseOp& op, at::ScalarType dtype, const Tensor& out) const {
  const DType common = dtype_of(dtype);
  TORCH_CHECK_NOT_IMPLEMENTED(op.accepts(common) || common == DType::kFloat64 || is_complex(common),
                              '"', op.name.text(), "_vulkan\" not implemented for '", dtype, "'");
  ops::elementwise(gpu_of(out), op, common, std::span(operands_).first(size_), view_of(out));
}

void check_fits(const at::Scalar& scalar, at::ScalarType dtype) {
#define CONVERT(Type, name) \
  if (dtype == at::ScalarType::name) scalar.to<Type>();
  AT_FORALL_SCALAR_TYPES_AND2(Half, BFloat16, CONVERT)
#undef CONVERT
}

}  // namespace pumice::aten
