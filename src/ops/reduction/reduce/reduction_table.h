// Reductions, as data.
#pragma once

#include <optional>
#include <string_view>

#include "gpu/base/dtype.h"
#include "gpu/launch/variant.h"

namespace pumice::ops {

// How elements are gathered into a State, in GLSL. See state.glsl.
struct Accumulator {
  // What a State holds after its `value`.
  enum class Fields : uint8_t {
    kNone,
    kPosition,  // `tally`: where in the row, counted in row-major order, the value was found
    kMoments,   // `tally`: how many elements there were; `spread`: their squared deviations
  };

  gpu::Name identity;
  gpu::Name enter;    // of a state `a`, and `x`, the cast of an `element` from a later `position`
  gpu::Name combine;  // of states `a` and `b`, in either order
  Fields fields = Fields::kNone;
};

struct Reduction {
  enum class Domain : uint8_t {
    kAny,
    kReal,
    kPower,  // real too, and uses the caller's `args.power`
  };

  gpu::Name name;
  Domain domain;
  Accumulator accumulator;
  gpu::Name finish;                      // GLSL, of the state `a` and the caller's `divisor`
  std::optional<gpu::Name> second = {};  // another result that comes with it

  bool accepts(DType dtype) const { return domain == Domain::kAny || is_float(dtype); }
};

// Throws for a name that is not in the table. Callers keep the result.
const Reduction& reduction(std::string_view name);

// The row for a vector norm.
const Reduction& norm_reduction(double power);

}  // namespace pumice::ops
