#include "ops/core/layout.h"

#include <numeric>

#include "ops/core/loop_nest.h"

namespace pumice::ops {

Dims row_major(int rank) {
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims channels_last(int rank) {
  Dims order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Dims order_of(const View& view) {
  Dims long_dims;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.sizes[dim] > 1) long_dims.push_back(dim);
  }
  std::ranges::stable_sort(long_dims, std::greater(),
                           [&](int64_t dim) { return view.strides[dim]; });
  Dims order = row_major(view.rank());
  const int64_t* next = long_dims.begin();
  for (int64_t& dim : order) {
    if (view.sizes[dim] > 1) dim = *next++;
  }
  return order;
}

View dense(gpu::Pointer data, DType dtype, const Dims& sizes, const Dims& order) {
  View view{data, dtype, sizes, sizes};
  int64_t stride = 1;
  for (const int64_t dim : order.reversed()) {
    view.strides[dim] = stride;
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return view;
}

bool is_dense(const View& view) {
  return view.is_same_as(dense(view.data, view.dtype, view.sizes, order_of(view)));
}

std::optional<View> reindexed(const View& view, const View& from, const View& to) {
  View result{view.data, view.dtype, to.sizes, Dims::filled(to.rank(), 0)};
  if (to.count() == 0) return result;

  // Each dimension of `to` must stay within one loop, with no carry into the next.
  const LoopNest nest(std::array{from, view});
  const Dims& steps = nest.strides(0);
  Dims reach = nest.sizes();
  auto start = static_cast<int64_t>(to.data.bits() - from.data.bits()) / bytes_of(from.dtype);
  for (int loop = nest.rank() - 1; loop >= 0; --loop) {
    reach[loop] = start / steps[loop];
    start %= steps[loop];
    result.data = result.data + reach[loop] * nest.strides(1)[loop] * bytes_of(view.dtype);
  }
  for (int dim = 0; dim < to.rank(); ++dim) {
    if (to.sizes[dim] == 1 || to.strides[dim] == 0) continue;
    int loop = nest.rank() - 1;
    while (steps[loop] > to.strides[dim]) --loop;
    if (to.strides[dim] % steps[loop] != 0) return std::nullopt;
    const int64_t step = to.strides[dim] / steps[loop];
    reach[loop] += (to.sizes[dim] - 1) * step;
    result.strides[dim] = step * nest.strides(1)[loop];
  }
  if (!std::ranges::equal(reach, nest.sizes(), std::less())) return std::nullopt;

  // Kernels look for a stride of 1 even where the size is 1.
  int64_t inner = 1;
  for (int dim = to.rank() - 1; dim >= 0; --dim) {
    if (to.sizes[dim] == 1) result.strides[dim] = inner;
    inner = result.strides[dim] * to.sizes[dim];
  }
  return result;
}

std::optional<View> reshaped(const View& view, const Dims& sizes) {
  if (sizes == view.sizes) return view;
  return reindexed(view, View::contiguous({}, view.dtype, view.sizes),
                   View::contiguous({}, view.dtype, sizes));
}

}  // namespace pumice::ops
