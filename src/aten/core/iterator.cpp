#include "aten/core/iterator.h"

#include "ops/elementwise/elementwise.h"

namespace pumice::aten {

void run_elementwise(const ops::ElementwiseOp& op, const at::TensorIteratorBase& iterator,
                     c10::ArrayRef<at::Scalar> scalars) {
  run_elementwise(op, iterator.common_dtype(), iterator, scalars);
}

void run_elementwise(const ops::ElementwiseOp& op, at::ScalarType dtype,
                     const at::TensorIteratorBase& iterator, c10::ArrayRef<at::Scalar> scalars) {
  const DType common = dtype_of(dtype);
  TORCH_CHECK_NOT_IMPLEMENTED(op.accepts(common) || common == DType::kFloat64, '"', op.name.text(),
                              "_vulkan\" not implemented for '", dtype, "'");
  std::array<ops::View, ops::kMaxOperands> views;
  c10::SmallVector<ops::Operand, ops::kMaxOperands> operands;
  for (int i = 0; i < iterator.ninputs(); ++i) {
    const Tensor& input = iterator.input(i);
    if (input.is_cpu() && input.dim() == 0) {
      operands.emplace_back(scalar_of(input.item()));
    } else {
      operands.emplace_back(views.at(i) = view_of(input));
    }
  }
  // Some meta functions have already made an input of their scalar.
  for (const at::Scalar& scalar : scalars) {
    if (std::ssize(operands) < op.operands) operands.emplace_back(scalar_of(scalar));
  }
  const Tensor& out = iterator.output();
  ops::elementwise(gpu_of(out), op, common, std::span(operands.data(), operands.size()),
                   view_of(out));
}

}  // namespace pumice::aten
