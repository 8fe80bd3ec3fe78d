// Runs rows of the elementwise table on ATen's tensors and iterators.
#pragma once

#include <ATen/TensorIterator.h>

#include "aten/core/tensors.h"
#include "ops/elementwise/elementwise.h"

// The Overloads of an operator that follows one of ATen's naming patterns.
#define PLAIN_FORMS(name) {#name, #name ".out", #name "_"}
#define TENSOR_FORMS(name) {#name ".Tensor", #name ".Tensor_out", #name "_.Tensor"}
#define SCALAR_FORMS(name) {#name ".Scalar", #name ".Scalar_out", #name "_.Scalar"}

namespace pumice::aten {

// The operands of one call. A 0-dim CPU tensor is passed by value.
class Operands {
 public:
  Operands() {}  // NOLINT(modernize-use-equals-default): the views need no zeroing
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;

  void add(const Tensor& tensor);
  void add(const at::Scalar& scalar);
  int size() const { return size_; }

  // A dtype that the row does not take is an error, unless the CPU could do better (float64,
  // complex).
  void run(const ops::ElementwiseOp& op, at::ScalarType dtype, const Tensor& out) const;

 private:
  std::array<ops::View, ops::kMaxOperands> views_;
  std::array<ops::Operand, ops::kMaxOperands> operands_;
  int size_ = 0;
};

// A row of the table. It is a body for add_structured where all arguments are tensors and scalars.
class Elementwise {
 public:
  explicit Elementwise(std::string_view row) : op_(&ops::elementwise_op(row)) {}

  // A row that only one family needs is a constant of that family's file.
  explicit Elementwise(const ops::ElementwiseOp& row) : op_(&row) {}

  // Computes in `dtype`, on tensors and scalars that the caller has checked.
  template <class... Arguments>
  void into(const Tensor& out, at::ScalarType dtype, const Arguments&... arguments) const {
    Operands operands;
    (operands.add(arguments), ...);
    operands.run(*op_, dtype, out);
  }

  // The operands are the iterator's inputs, then the scalars among `arguments`.
  template <class... Arguments>
  void operator()(const at::TensorIteratorBase& iterator, const Arguments&... arguments) const {
    Operands operands;
    for (int i = 0; i < iterator.ninputs(); ++i) operands.add(iterator.input(i));
    (add_if_missing(operands, arguments), ...);
    operands.run(*op_, iterator.common_dtype(), iterator.output());
  }

 private:
  // Some meta functions have already made an input of their scalar.
  void add_if_missing(Operands& /*operands*/, const Tensor& /*input*/) const {}
  void add_if_missing(Operands& operands, const at::Scalar& scalar) const {
    if (operands.size() < op_->operands) operands.add(scalar);
  }

  const ops::ElementwiseOp* op_;
};

// Throws PyTorch's error for a scalar beyond the range of `dtype`.
void check_fits(const at::Scalar& scalar, at::ScalarType dtype);

}  // namespace pumice::aten
