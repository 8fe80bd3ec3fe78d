// The reduction table: each operator is a few GLSL expressions that reduce.comp is compiled with.
#pragma once

#include <optional>
#include <string_view>

#include "gpu/base/dtype.h"
#include "gpu/launch/variant.h"

namespace pumice::ops {

// GLSL expressions that accumulate elements into a State. See reduction_state.glsl.
struct Accumulator {
  // What a State holds after its `value`.
  enum class Fields : uint8_t {
    kNone,
    kPosition,  // `count`: how many elements precede the value in row-major order, so its index
    kMoments,   // `count`: how many elements there were; `m2`: the sum of their squared deviations
  };

  gpu::Name identity;
  gpu::Name update;   // adds to the state `a` an `element` at a later `position`, cast as `x`
  gpu::Name combine;  // merges the states `a` and `b`, and is commutative
  Fields fields = Fields::kNone;
};

struct Reduction {
  enum class Domain : uint8_t {
    kAny,
    kNotComplex,
    kReal,
    kRealOrComplex,
    kNorm,   // real, and takes a complex element as its modulus
    kPower,  // a norm too, which uses the caller's `args.power`
  };

  gpu::Name name;
  Domain domain;
  Accumulator accumulator;
  gpu::Name finish;                      // the result, from the state `a` and `divisor`
  std::optional<gpu::Name> second = {};  // a second result, such as the mean beside a variance

  bool is_norm() const { return domain == Domain::kNorm || domain == Domain::kPower; }

  // The dtype is the one to compute in, to which elements are cast.
  bool accepts(DType dtype) const {
    if (is_complex(dtype)) return domain == Domain::kAny || domain == Domain::kRealOrComplex;
    return domain == Domain::kAny || domain == Domain::kNotComplex || is_float(dtype);
  }
};

// Throws for a name that is not in the table. Callers keep the result.
const Reduction& reduction(std::string_view name);

// The reduction that computes the vector norm of this power.
const Reduction& norm_reduction(double power);

}  // namespace pumice::ops
