#include "ops/core/matrix_units/fragment_layout.h"

#include "gpu/launch/graph_capture.h"
#include "gpu/memory/transfer.h"
#include "ops/core/layout.h"

namespace pumice::ops {
namespace {

// As fragment_layout.comp numbers them.
enum class Use : uint8_t { kSums, kFirstFactor, kSecondFactor };

// For each thread in turn, where each of its elements is, counting along the lines.
using Places = std::vector<int32_t>;

Places read_places(Device& device, DType dtype, Use use, int64_t count) {
  const gpu::GraphCapture::Pause pause;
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
      .write("places", found.view())
      .run_groups(1);
  Places places(count);
  gpu::download(device, gpu::Array(found.view()).range, places.data());
  return places;
}

// If every thread holds what `layout` says, in one order, returns that order.
std::optional<Dims> match(const Places& places, int64_t threads, int64_t length,
                          const FragmentLayout& layout) {
  const int64_t own = std::ssize(places) / threads;
  const int64_t own_in_line = length / layout.team;
  const auto place_of = [&](int64_t thread, int64_t number) {
    const int64_t line = thread / layout.team + number / own_in_line * (threads / layout.team);
    const int64_t run = number % own_in_line / layout.run * layout.team + thread % layout.team;
    return line * length + run * layout.run + number % layout.run;
  };
  Dims order;
  for (int64_t i = 0; i < own; ++i) {
    int64_t number = 0;
    while (number < own && place_of(0, number) != places[i]) ++number;
    if (number == own || std::ranges::count(order, number) > 0) return std::nullopt;
    for (int64_t thread = 1; thread < threads; ++thread) {
      if (place_of(thread, number) != places[thread * own + i]) return std::nullopt;
    }
    order.push_back(number);
  }
  return order;
}

// The team, the run and then the order, or nothing.
gpu::AutotuneCache::Value try_layouts(Device& device, DType dtype, Use use) {
  const gpu::MatrixShape shape = device.capabilities().matrix_shape(dtype).value();
  const int64_t threads = device.capabilities().subgroup_size;
  const int64_t lines = use == Use::kSecondFactor ? shape.n : shape.m;
  const int64_t length = shape.k;
  if (shape.n != length || threads > lines * length) return {};
  const Places places = read_places(device, dtype, use, lines * length);
  for (int64_t team = std::max<int64_t>(threads / lines, 1); team <= threads; team *= 2) {
    for (int64_t run = length / team; run > 0; run /= 2) {
      const std::optional<Dims> order = match(places, threads, length, {team, run});
      if (!order) continue;
      gpu::AutotuneCache::Value value{team, run};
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
  const std::optional<FragmentLayout> sums = find_layout(device, dtype, Use::kSums);
  if (!sums || sums->order != row_major(sums->order.size())) return std::nullopt;
  return sums == find_layout(device, dtype, Use::kFirstFactor) ? sums : std::nullopt;
}

std::optional<FragmentLayout> find_second_factor_layout(Device& device, DType dtype) {
  return find_layout(device, dtype, Use::kSecondFactor);
}

}  // namespace pumice::ops
