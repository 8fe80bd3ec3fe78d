#include "ops/sorting/search/search.h"

#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::ops {
namespace {

// Up to this many members, trying each is quicker than sorting them.
constexpr int64_t kMaxUnsortedMembers = 128;

// The start of the row that each element of `out` looks in.
View row_starts(const View& sequences, const View& out) {
  View starts = sequences.selected(sequences.rank() - 1, 0);
  if (starts.rank() > 0) starts = starts.unsqueezed(starts.rank());
  return starts.broadcast_to(out.sizes);
}

// `function` names a function of search.comp, which is given `option`. It is also the label.
void search(Device& device, gpu::Name function, bool option, DType dtype, const View& sequences,
            const std::optional<View>& order, const View& values, const View& out) {
  if (out.count() == 0) return;
  const LoopNest nest(std::array{out, values, row_starts(sequences, out),
                                 row_starts(order.value_or(sequences), out)});
  Launch launch(device, "ops/sorting/search/search.comp");
  launch.label(function)
      .compute_in(dtype)
      .define_text("SEARCH_FUNCTION", function)
      .define("HAS_ORDER", order.has_value());
  if (order) {
    launch.read("order", *order)
        .set_indices("order_strides", nest.strides(3))
        .set_index("order_stride", order->strides.back());
  }
  launch.write("dst", out)
      .read("src", values)
      .read("sequences", sequences)
      .set_indices("dst_strides", nest.strides(0))
      .set_indices("src_strides", nest.strides(1))
      .set_indices("sequences_strides", nest.strides(2))
      .set_index("sequences_stride", sequences.strides.back())
      .set_index("row_length", sequences.sizes.back())
      .set_int("option", option)
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count())
      .arithmetic(nest.count() * kMaxUnsortedMembers)
      .run_threads(nest.count());
}

}  // namespace

void search_sorted(Device& device, DType dtype, const View& sequences,
                   const std::optional<View>& order, const View& values, SearchSide side,
                   const View& out) {
  if (sequences.count() == 0) return fill(device, out, 0);
  search(device, "insertion_point", side == SearchSide::kRight, dtype, sequences, order, values,
         out);
}

void is_member(Device& device, DType dtype, const View& values, const View& members, bool inverts,
               const View& out) {
  if (members.count() == 0) return fill(device, out, inverts);
  if (members.count() <= kMaxUnsortedMembers) {
    return search(device, "is_among", inverts, dtype, members, {}, values, out);
  }
  const Scratch cast(device, dtype, members.sizes);
  const Scratch sorted(device, dtype, members.sizes);
  const Scratch positions(device, DType::kInt64, members.sizes);
  copy(device, members, cast.view());
  sort(device, cast.view(), 0, Direction::kAscending, sorted.view(), positions.view());
  search(device, "is_among_sorted", inverts, dtype, sorted.view(), {}, values, out);
}

}  // namespace pumice::ops
