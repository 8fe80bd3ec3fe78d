// The operators behind interpolate. Each keeps the layout of its input.
#include "ops/image/upsample/upsample.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

using ops::Filter;

// The overloads name their scale factors in three ways.
ops::Resizing with_arguments(const Call& call, ops::Resizing resizing) {
  if (call.has("align_corners")) resizing.from_corners = call.flag("align_corners");
  const int axes = call.first().rank() - 2;
  if (call.has("scale_factors")) {
    const std::vector<Scalar> factors = call.scalars("scale_factors");
    expect(std::ssize(factors) == axes, "it has the wrong number of scale factors");
    for (int axis = 0; axis < axes; ++axis) resizing.scale_factors[axis] = factors[axis].real();
  }
  constexpr std::array kKeys{"scales_d", "scales_h", "scales_w"};
  for (int axis = 0; axis < axes; ++axis) {
    const char* key = axes == 1 ? "scales" : kKeys[kKeys.size() - axes + axis];
    if (call.has(key)) resizing.scale_factors[axis] = call.real(key);
  }
  return resizing;
}

std::optional<Objection> refuse_integers(const Arguments& arguments) {
  if (is_float(arguments.dtype_of(arguments.has("input") ? "input" : "self"))) return std::nullopt;
  return Objection{"integer pixels"};
}

void add_resize(Registry& registry, const std::string& name, int axes,
                const ops::Resizing& resizing) {
  const auto plan_of = [=](decltype(&ops::upsample) resize) {
    return [=](Call& call) {
      const View input = call.first();
      expect(input.rank() == axes + 2, "its input has the wrong number of dimensions");
      resize(call.device(), input, with_arguments(call, resizing),
             call.result_in(ops::order_of(input)));
    };
  };
  Operator forward{.plan = plan_of(ops::upsample), .since = 1};
  if (resizing.filter != Filter::kNearest) forward.find_objection = refuse_integers;
  registry.add(name, forward);
  forward.keep_whole = true;
  registry.add(name + ".vec", forward);
  registry.add(name + "_backward", {.plan = plan_of(ops::upsample_backward)});
}

void add_operators(Registry& registry) {
  constexpr std::array kLinear{"linear1d", "bilinear2d", "trilinear3d"};
  for (int axes = 1; axes <= 3; ++axes) {
    add_resize(registry, concat("upsample_nearest", axes, 'd'), axes, {Filter::kNearest, true});
    add_resize(registry, concat("_upsample_nearest_exact", axes, 'd'), axes, {Filter::kNearest});
    add_resize(registry, concat("upsample_", kLinear[axes - 1]), axes, {Filter::kLinear});
  }
  add_resize(registry, "upsample_bicubic2d", 2, {Filter::kCubic});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
