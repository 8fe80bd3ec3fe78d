// Operators that make a tensor from numbers, or from pieces of others. A piece is a copy into its
// place, which may then fuse with the kernel that made it.
#include <utility>

#include "graph/operators/table.h"
#include "graph/operators/views.h"
#include "ops/data_movement/padding/padding.h"
#include "ops/data_movement/rearrange/rearrange.h"
#include "ops/factories/sequence.h"

namespace pumice::graph {
namespace {

// One element serves for all, and so forces no layout on its users.
void full(Call& call) {
  const View element = call.temporary(call.dtype(), {}, {});
  call.fill(element, call.scalar("fill_value"), call.varies("fill_value"));
  call.set_result(element.broadcast_to(call.sizes()));
}

void arange(Call& call) {
  const View out = call.result_as({call.sizes().product()});
  ops::arange(call.device(), call.scalar("start"), call.scalar("step"), out);
}

void concatenate(Call& call) {
  std::vector<View> parts;
  for (const std::optional<View>& part : call.optional_tensors("tensors")) {
    call.expect(part.has_value(), "a part is None");
    if (part->count() > 0) parts.push_back(*part);
  }
  call.expect(!parts.empty(), "it has no parts");
  const View out = call.result_in(ops::order_of(std::ranges::max(parts, {}, &View::count)));
  call.work().slot(out).is_written_in_parts = true;
  const int dim = call.dim("dim", out.rank());
  int64_t start = 0;
  for (const View& part : parts) {
    call.expect(part.rank() == out.rank() && part.sizes[dim] <= out.sizes[dim] - start,
                "its parts do not fit");
    call.copy(part, out.narrowed(dim, start, part.sizes[dim]));
    start += part.sizes[dim];
  }
  call.expect(start == out.sizes[dim], "its parts leave a gap");
}

// What is added before each dimension. PyTorch lists both sides of each, from the last one back.
Dims padding_before(const Call& call, Call::Key key, const View& input) {
  const Dims sides = call.integers(key);
  const Dims sizes = call.sizes();
  call.expect(
      sides.size() % 2 == 0 && sides.size() <= 2 * input.rank() && sizes.size() == input.rank(),
      "its padding has the wrong length");
  Dims before = Dims::filled(input.rank(), 0);
  for (int dim = input.rank() - 1, side = 0; dim >= 0; --dim, side += 2) {
    const int64_t added = sizes[dim] - input.sizes[dim];
    if (side < sides.size()) before[dim] = sides[side];
    const int64_t after = side < sides.size() ? sides[side + 1] : 0;
    call.expect(std::min(before[dim], after) >= -input.sizes[dim] && before[dim] == added - after,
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
  call.expect(call.integers("padding").size() == 2 * kAxes && input.count() > 0 &&
                  (input.rank() == kAxes + 1 || input.rank() == kAxes + 2) &&
                  input.dtype == call.dtype(),
              "its input does not suit its padding");
  View out = call.result_in(ops::order_of(input));
  for (int dim = 0; kReflects && dim < input.rank(); ++dim) {
    const int64_t after = out.sizes[dim] - input.sizes[dim] - before[dim];
    call.expect(std::max(before[dim], after) < input.sizes[dim], "it reflects too much");
  }
  const ops::Padding padding{kReflects, before.from(input.rank() - kAxes)};
  if (input.rank() == kAxes + 1) {
    input = input.unsqueezed(0);
    out = out.unsqueezed(0);
  }
  ops::pad(call.device(), input, padding, out);
}

template <View (*kPartOf)(const Call&, const View&)>
void replace_part(Call& call) {
  const View out = call.result_like(call.first());
  call.copy(call.first(), out);
  call.copy(call.tensor("src"), kPartOf(call, out));
}

void flip(Call& call) {
  const View self = call.first();
  call.expect(self.dtype == call.dtype(), "it changes the dtype");
  ops::DimSet dims;
  for (const int64_t dim : call.integers("dims"))
    dims.set(call.wrapped(dim, std::max(self.rank(), 1)));
  if (self.rank() == 0) return call.copy(self, call.result());
  ops::flip(call.device(), self, dims, call.result_like(self));
}

void copy_into_input(Call& call) {
  const View self = call.first();
  View source = call.tensor("src");
  call.expect(call.is_mutated(self), "it changes a tensor that is not an input");
  if (source.data.slot() == self.data.slot()) {
    const View saved = call.temporary(source.dtype, source.sizes, ops::order_of(source));
    call.copy(std::exchange(source, saved), saved);
  }
  call.copy(source, self);
  call.set_result(self);
}

}  // namespace

void add_assembly(Operators& table) {
  table.add("full full_like", full);
  table.add("arange.start_step", arange);
  table.add("cat", concatenate);
  table.add("constant_pad_nd", pad_with_constant);
  table.add("reflection_pad1d", pad_with_pixels<1, true>);
  table.add("reflection_pad2d", pad_with_pixels<2, true>);
  table.add("reflection_pad3d", pad_with_pixels<3, true>);
  table.add("replication_pad1d", pad_with_pixels<1, false>);
  table.add("replication_pad2d", pad_with_pixels<2, false>);
  table.add("replication_pad3d", pad_with_pixels<3, false>);
  table.add("slice_scatter", replace_part<slice_of>);
  table.add("select_scatter", replace_part<selection_of>);
  table.add("flip", flip);
  table.add("copy",
            [](Call& call) { call.copy(call.tensor("src"), call.result_like(call.first())); });
  table.add("copy_", copy_into_input, kNotExported);
}

}  // namespace pumice::graph
