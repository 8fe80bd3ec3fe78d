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

std::function<void(Call&)> plan_of(decltype(&ops::upsample) resize, int axes,
                                   const ops::Resizing& resizing) {
  return [=](Call& call) {
    const View input = call.first();
    expect(input.rank() == axes + 2, "its input has the wrong number of dimensions");
    resize(call.device(), input, with_arguments(call, resizing),
           call.result_in(ops::order_of(input)));
  };
}

Operator forward_of(int axes, const ops::Resizing& resizing, int since) {
  Operator forward{.plan = plan_of(ops::upsample, axes, resizing), .since = since};
  if (resizing.filter == Filter::kNearest) return forward;
  forward.find_objection = [axes](const Arguments& arguments) -> std::optional<Objection> {
    const DType dtype = arguments.dtype_of(arguments.has("input") ? "input" : "self");
    if (is_float(dtype) || (dtype == DType::kUInt8 && axes == 2)) return std::nullopt;
    return Objection{"integer pixels"};
  };
  return forward;
}

void add_resize(Registry& registry, const std::string& name, int axes,
                const ops::Resizing& resizing) {
  Operator forward = forward_of(axes, resizing, 1);
  registry.add(name, forward);
  forward.keep_whole = true;
  registry.add(name + ".vec", forward);
  registry.add(name + "_backward", {.plan = plan_of(ops::upsample_backward, axes, resizing)});
}

void add_operators(Registry& registry) {
  constexpr std::array kLinear{"linear1d", "bilinear2d", "trilinear3d"};
  for (int axes = 1; axes <= 3; ++axes) {
    add_resize(registry, concat("upsample_nearest", axes, 'd'), axes, {Filter::kNearest, true});
    add_resize(registry, concat("_upsample_nearest_exact", axes, 'd'), axes, {Filter::kNearest});
    add_resize(registry, concat("upsample_", kLinear[axes - 1]), axes, {Filter::kLinear});
  }
  add_resize(registry, "upsample_bicubic2d", 2, {Filter::kCubic});
  registry.add("_upsample_bilinear2d_aa",
               forward_of(2, {.filter = Filter::kLinear, .antialias = true}, 2));
  registry.add("_upsample_bicubic2d_aa",
               forward_of(2, {.filter = Filter::kCubic, .antialias = true}, 2));
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
