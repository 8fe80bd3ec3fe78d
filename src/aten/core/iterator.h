// Runs a row of the elementwise table on what a TensorIterator has broadcast and promoted.
#pragma once

#include <ATen/TensorIterator.h>

#include "aten/core/tensors.h"
#include "ops/elementwise/table.h"

namespace pumice::aten {

// The operands are the iterator's inputs, then `scalars`. A 0-dim CPU input is passed by value.
// A dtype that the row does not take is an error, unless the CPU could do better (float64,
// complex).
void run_elementwise(const ops::ElementwiseOp& op, const at::TensorIteratorBase& iterator,
                     c10::ArrayRef<at::Scalar> scalars = {});

// The same, where the iterator has no common dtype or another is wanted.
void run_elementwise(const ops::ElementwiseOp& op, at::ScalarType dtype,
                     const at::TensorIteratorBase& iterator,
                     c10::ArrayRef<at::Scalar> scalars = {});

// A body for add_structured, for an operator whose arguments are all tensors and scalars.
class Elementwise {
 public:
  explicit Elementwise(std::string_view row) : op_(&ops::elementwise_op(row)) {}

  template <class... Arguments>
  void operator()(const at::TensorIteratorBase& iterator, const Arguments&... arguments) const {
    c10::SmallVector<at::Scalar, 3> scalars;
    (collect(scalars, arguments), ...);
    run_elementwise(*op_, iterator, scalars);
  }

 private:
  static void collect(c10::SmallVector<at::Scalar, 3>& /*scalars*/, const Tensor& /*input*/) {}
  static void collect(c10::SmallVector<at::Scalar, 3>& scalars, const at::Scalar& scalar) {
    scalars.push_back(scalar);
  }

  const ops::ElementwiseOp* op_;
};

}  // namespace pumice::aten
