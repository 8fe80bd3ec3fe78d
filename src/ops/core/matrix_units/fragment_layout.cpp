#include "ops/core/matrix_units/fragment_layout.h"

#include "gpu/device/quirks.h"
#include "gpu/launch/graph_capture.h"
#include "gpu/memory/transfer.h"
#include "ops/core/layout.h"

namespace pumice::ops {
namespace {

// The values must match USE in fragment_layout.comp.
enum class Use : uint8_t { kAccumulator, kA, kB };

// The row-major position in the fragment of each element of each thread, thread by thread.
using Positions = std::vector<int32_t>;

Positions read_positions(Device& device, DType dtype, Use use, int64_t count) {
  const gpu::GraphCapture::Pause pause;
  // The caller's faults are not to surface at this wait.
  const gpu::FaultOwnerScope apart(gpu::new_fault_owner());
  const gpu::MatrixShape shape = device.capabilities().matrix_shape(dtype).value();
  const Scratch found(device, DType::kInt32, {count});
  Launch(device, "ops/core/matrix_units/fragment_layout.comp")
      .compute_in(dtype)
      .use_subgroups()
      .threads(device.capabilities().subgroup_size)
      .define("USE", static_cast<int64_t>(use))
      .define("COUNT", count)
      .define("FRAGMENT_M", shape.m)
      .define("FRAGMENT_N", shape.n)
      .define("FRAGMENT_K", shape.k)
      .write("positions", found.view())
      .run_groups(1);
  Positions positions(count);
  gpu::download(device, gpu::Array(found.view()).range, positions.data());
  return positions;
}

// Returns the order of a thread's elements, if all threads follow `layout` in the same order.
std::optional<Dims> match(const Positions& positions, int64_t threads, int64_t length,
                          const FragmentLayout& layout) {
  const int64_t own = std::ssize(positions) / threads;
  const int64_t own_in_row = length / layout.threads_per_row;
  const auto position_of = [&](int64_t thread, int64_t number) {
    const int64_t row =
        thread / layout.threads_per_row + number / own_in_row * (threads / layout.threads_per_row);
    const int64_t vector = number % own_in_row / layout.vector_width * layout.threads_per_row +
                           thread % layout.threads_per_row;
    return row * length + vector * layout.vector_width + number % layout.vector_width;
  };
  Dims order;
  for (int64_t i = 0; i < own; ++i) {
    int64_t number = 0;
    while (number < own && position_of(0, number) != positions[i]) ++number;
    if (number == own || std::ranges::count(order, number) > 0) return std::nullopt;
    for (int64_t thread = 1; thread < threads; ++thread) {
      if (position_of(thread, number) != positions[thread * own + i]) return std::nullopt;
    }
    order.push_back(number);
  }
  return order;
}

// Returns the value to cache: a FragmentLayout's fields in order, or nothing if no layout fits.
gpu::AutotuneCache::Value try_layouts(Device& device, DType dtype, Use use) {
  const gpu::MatrixShape shape = device.capabilities().matrix_shape(dtype).value();
  const int64_t threads = device.capabilities().subgroup_size;
  const int64_t rows = use == Use::kB ? shape.n : shape.m;
  const int64_t length = shape.k;
  if (shape.n != length || threads > rows * length) return {};
  const Positions positions = read_positions(device, dtype, use, rows * length);
  for (int64_t team = std::max<int64_t>(threads / rows, 1); team <= threads; team *= 2) {
    for (int64_t width = length / team; width > 0; width /= 2) {
      const std::optional<Dims> order = match(positions, threads, length, {team, width});
      if (!order) continue;
      gpu::AutotuneCache::Value value{team, width};
      value.insert(value.end(), order->begin(), order->end());
      return value;
    }
  }
  return {};
}

std::optional<FragmentLayout> find_layout(Device& device, DType dtype, Use use) {
  if (!device.has(gpu::Tier::kFragmentLayout)) return std::nullopt;
  const auto key = gpu::AutotuneKey("fragment layout")
                       .add(static_cast<int64_t>(dtype))
                       .add(static_cast<int64_t>(use));
  std::optional<gpu::AutotuneCache::Value> value = device.autotune_cache().find(key);
  if (!value) device.autotune_cache().store(key, value.emplace(try_layouts(device, dtype, use)));
  if (value->empty()) return std::nullopt;
  return FragmentLayout{value->at(0), value->at(1), {std::span(*value).subspan(2)}};
}

}  // namespace

std::optional<FragmentLayout> find_fragment_layout(Device& device, DType dtype) {
  const std::optional<FragmentLayout> accumulator = find_layout(device, dtype, Use::kAccumulator);
  if (!accumulator || accumulator->order != row_major(accumulator->order.size()))
    return std::nullopt;
  return accumulator == find_layout(device, dtype, Use::kA) ? accumulator : std::nullopt;
}

// The tier's self-test holds the table of quirks to this.
bool has_wmma_layout(Device& device, DType dtype) {
  const gpu::MatrixShape shape = device.capabilities().matrix_shape(dtype).value();
  return device.quirks().has_wmma_layout && device.capabilities().subgroup_size == 32 &&
         shape.m == 16 && shape.n == 16 && shape.k == 16 && device.has(gpu::Tier::kFragmentLayout);
}

std::optional<FragmentLayout> find_b_fragment_layout(Device& device, DType dtype) {
  return find_layout(device, dtype, Use::kB);
}

}  // namespace pumice::ops
