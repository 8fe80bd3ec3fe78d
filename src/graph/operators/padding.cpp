// Constant, reflection and replication padding, and the gradients of the last two.
#include "ops/data_movement/padding/padding.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

// What is added before each dimension. PyTorch lists both sides of each, from the last one back.
Dims padding_before(const Call& call, Call::Key key, const View& input) {
  const Dims sides = call.integers(key);
  const Dims sizes = call.sizes();
  expect(sides.size() % 2 == 0 && sides.size() <= 2 * input.rank() && sizes.size() == input.rank(),
         "its padding has the wrong length");
  Dims before = Dims::filled(input.rank(), 0);
  for (int dim = input.rank() - 1, side = 0; dim >= 0; --dim, side += 2) {
    const int64_t added = sizes[dim] - input.sizes[dim];
    if (side < sides.size()) before[dim] = sides[side];
    const int64_t after = side < sides.size() ? sides[side + 1] : 0;
    expect(std::min(before[dim], after) >= -input.sizes[dim] && before[dim] == added - after,
           "its padding does not give its result");
  }
  return before;
}

void pad_with_constant(Call& call) {
  View input = call.first();
  const Dims before = padding_before(call, "pad", input);
  View rest = call.result_in(ops::order_of(input));
  call.work().slot(rest).is_written_in_parts = true;
  for (int dim = 0; dim < input.rank(); ++dim) {
    const int64_t size = rest.sizes[dim];
    const int64_t start = std::clamp<int64_t>(before[dim], 0, size);
    const int64_t end = std::clamp(before[dim] + input.sizes[dim], start, size);
    for (const View& border : {rest.narrowed(dim, 0, start), rest.narrowed(dim, end, size - end)}) {
      call.fill(border, call.scalar("value"), call.varies("value"));
    }
    rest = rest.narrowed(dim, start, end - start);
    input = input.narrowed(dim, std::max<int64_t>(-before[dim], 0), end - start);
  }
  call.copy(input, rest);
}

template <int kAxes, bool kReflects>
void pad_with_pixels(Call& call) {
  View input = call.first();
  const Dims before = padding_before(call, "padding", input);
  expect(call.integers("padding").size() == 2 * kAxes, "its padding has the wrong length");
  View out = call.result_in(ops::order_of(input));
  const ops::Padding padding{kReflects, before.from(input.rank() - kAxes)};
  if (input.rank() == kAxes + 1) {
    input = input.unsqueezed(0);
    out = out.unsqueezed(0);
  }
  ops::pad(call.device(), input, padding, out);
}

template <int kAxes, bool kReflects>
void pad_backward(Call& call) {
  View gradient = call.first();
  View out = call.result_in(ops::order_of(gradient));
  const Dims sides = call.integers("padding");
  expect(sides.size() == 2 * kAxes, "its padding has the wrong length");
  ops::Padding padding{.reflects = kReflects, .before = {}};
  for (int side = sides.size() - 2; side >= 0; side -= 2) padding.before.push_back(sides[side]);
  if (out.rank() == kAxes + 1) {
    gradient = gradient.unsqueezed(0);
    out = out.unsqueezed(0);
  }
  ops::pad_backward(call.device(), gradient, padding, out);
}

void add_operators(Registry& registry) {
  registry.add("constant_pad_nd", {.plan = pad_with_constant, .since = 1, .takes_complex = true});
  registry.add("reflection_pad1d", {.plan = pad_with_pixels<1, true>, .since = 1});
  registry.add("reflection_pad2d", {.plan = pad_with_pixels<2, true>, .since = 1});
  registry.add("reflection_pad3d", {.plan = pad_with_pixels<3, true>, .since = 1});
  registry.add("replication_pad1d", {.plan = pad_with_pixels<1, false>, .since = 1});
  registry.add("replication_pad2d", {.plan = pad_with_pixels<2, false>, .since = 1});
  registry.add("replication_pad3d", {.plan = pad_with_pixels<3, false>, .since = 1});
  registry.add("reflection_pad1d_backward", {.plan = pad_backward<1, true>});
  registry.add("reflection_pad2d_backward", {.plan = pad_backward<2, true>});
  registry.add("reflection_pad3d_backward", {.plan = pad_backward<3, true>});
  registry.add("replication_pad1d_backward", {.plan = pad_backward<1, false>});
  registry.add("replication_pad2d_backward", {.plan = pad_backward<2, false>});
  registry.add("replication_pad3d_backward", {.plan = pad_backward<3, false>});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
