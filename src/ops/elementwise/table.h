// The table of elementwise operators. Each row has a name, a GLSL expression and the dtypes that it
// takes.
#pragma once

#include <span>
#include <string_view>

#include "gpu/launch/variant.h"

namespace pumice::ops {

struct ElementwiseOp {
  enum Flags : uint8_t {
    // The dtypes that the expression is valid for.
    kBool = 1,
    kInteger = 2,
    kFloat = 4,  // all that compute in float32
    kDouble = 8,
    kReal = kFloat | kDouble,
    kNumber = kInteger | kReal,
    kAny = kBool | kNumber,

    // Floating-point scalars are normally used at the precision of T. With this flag they are
    // rounded to the operator's dtype first, as comparisons need.
    kRoundsScalars = 16,

    // The expression takes only a few instructions, so fusion may recompute it instead of storing
    // its result.
    kCheap = 32,

    // The expression calls ops/core/math/special, which is long, so only these rows' kernels parse
    // it.
    kSpecial = 64,
  };

  gpu::Name name;
  int operands;
  gpu::Name expression;  // GLSL, of operands a, b, c, d and e, which have type T
  int flags;

  // What stands in for `expression` where T is complex. Without it the row takes no such dtype.
  gpu::Name complex_expression = nullptr;

  bool accepts(DType dtype) const;
  gpu::Name expression_in(DType dtype) const {
    return is_complex(dtype) ? complex_expression : expression;
  }
};

// Throws for a name that is not in the table. The search is linear, so callers cache the result.
const ElementwiseOp& elementwise_op(std::string_view name);

// PyTorch computes a few scalar powers with other operators, which differ from pow at -0 and
// -infinity. Returns that operator, or null for any other exponent.
const ElementwiseOp* power_op(double exponent);

}  // namespace pumice::ops
