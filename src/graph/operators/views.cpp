// Views, which only change sizes and strides. They cost no dispatch, unless a reshape has to copy.
#include "graph/operators/views.h"

#include "graph/ir/operator.h"
#include "ops/core/view_transforms.h"

namespace pumice::graph {
namespace {

void reshape(Call& call) { call.set_result(call.reshaped(call.first(), call.sizes())); }

// A graph changes nothing in place but its inputs, so only a clone of one of those needs a copy.
void clone(Call& call) {
  const View self = call.first();
  if (!call.is_mutated(self)) return call.set_result(self);
  call.copy(self, call.result_like(self));
}

void permute(Call& call) {
  const View self = call.first();
  View view{self.data, self.dtype, {}, {}};
  std::vector<bool> is_taken(self.rank());
  for (const int64_t given : call.integers("dims")) {
    const int dim = Call::wrapped(given, self.rank());
    expect(!is_taken[dim], "it repeats a dimension");
    is_taken[dim] = true;
    view.sizes.push_back(self.sizes[dim]);
    view.strides.push_back(self.strides[dim]);
  }
  expect(view.rank() == self.rank(), "it leaves out a dimension");
  call.set_result(view);
}

void unfold(Call& call) {
  const View self = at_least_1d(call.first());
  const int dim = call.dim("dimension", self.rank());
  const int64_t size = call.integer("size");
  expect(size >= 0 && size <= self.sizes[dim], "its windows do not fit");
  View view = ops::stepped(self.narrowed(dim, 0, self.sizes[dim] - size + 1), dim, 0,
                           call.per_axis("step", 1, 1)[0]);
  view.sizes.push_back(size);
  view.strides.push_back(self.strides[dim]);
  call.set_result(call.reshaped(view, call.sizes()));
}

void diagonal(Call& call) { call.set_result(diagonal_of(call, call.first())); }
void expand(Call& call) { call.set_result(call.first().broadcast_to(call.sizes())); }
void slice(Call& call) { call.set_result(slice_of(call, call.first())); }
void select(Call& call) { call.set_result(selection_of(call, call.first())); }

Dims sizes_of_slice(const Arguments& arguments) {
  const View whole = View::contiguous({}, DType::kUInt8, arguments.sizes_of("self"));
  return slice_of(arguments, whole).sizes;
}

// An assertion on sizes needs no kernel: it is checked while the plan is made.
void assert_scalar(Call& call) { expect(call.flag("self"), call.text("assert_msg")); }

void add_operators(Registry& registry) {
  registry.add("alias view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims",
               {.plan = reshape, .since = 1, .takes_complex = true, .is_view = true});
  registry.add("permute", {.plan = permute,
                           .since = 1,
                           .takes_complex = true,
                           .is_view = true,
                           .is_permutation = true});
  registry.add("diagonal", {.plan = diagonal, .since = 1, .takes_complex = true, .is_view = true});
  registry.add("slice.Tensor", {.plan = slice,
                                .since = 1,
                                .takes_complex = true,
                                .find_sizes = sizes_of_slice,
                                .is_view = true});
  registry.add("select.int", {.plan = select, .since = 1, .takes_complex = true, .is_view = true});
  registry.add(
      "expand",
      {.plan = expand, .since = 1, .takes_complex = true, .is_view = true, .is_broadcast = true});
  registry.add(
      "unfold",
      {.plan = unfold, .since = 1, .takes_complex = true, .is_view = true, .is_broadcast = true});
  registry.add("clone", {.plan = clone, .since = 1, .takes_complex = true});
  registry.add("_assert_scalar", {.plan = assert_scalar, .since = 1});
}

const Registration registration(add_operators);

}  // namespace

View slice_of(const Arguments& call, const View& whole) {
  const int dim = call.dim("dim", whole.rank());
  const int64_t size = whole.sizes[dim];
  const auto bound = [&](Call::Key key, int64_t absent) {
    const int64_t given = call.has(key) ? call.integer(key) : absent;
    return std::clamp<int64_t>(given < 0 ? given + size : given, 0, size);
  };
  const int64_t start = bound("start", 0);
  const int64_t step = call.integer("step");
  expect(step > 0, "its step is not positive");
  const View part = whole.narrowed(dim, start, std::max<int64_t>(bound("end", size) - start, 0));
  return ops::stepped(part, dim, 0, std::min(step, size + 1));
}

View selection_of(const Call& call, const View& whole) {
  const int dim = call.dim("dim", whole.rank());
  const int64_t size = whole.sizes[dim];
  const int64_t index = call.integer("index");
  if (index < -size || index >= size) fail("index ", index, " is out of bounds for size ", size);
  return whole.selected(dim, index < 0 ? index + size : index);
}

View diagonal_of(const Call& call, const View& whole) {
  View view = whole;
  int down = call.dim("dim1", view.rank());
  int across = call.dim("dim2", view.rank());
  expect(down != across, "it repeats a dimension");
  const int64_t offset = std::max(call.integer("offset"), -view.sizes[down]);
  if (offset < 0) std::swap(down, across);
  const int64_t skipped = std::min(std::abs(offset), view.sizes[across]);
  const int64_t length = std::min(view.sizes[down], view.sizes[across] - skipped);
  const int64_t stride = view.strides[down] + view.strides[across];
  view = view.narrowed(across, skipped, 0);
  view = view.selected(std::max(down, across), 0).selected(std::min(down, across), 0);
  view.sizes.push_back(length);
  view.strides.push_back(stride);
  return view;
}

}  // namespace pumice::graph
