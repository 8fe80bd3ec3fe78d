#include "ops/normalization/batch_norm/channels_last.h"

#include <bit>

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/core/layout.h"
#include "ops/normalization/norm.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 256;
constexpr int64_t kWidth = 4;  // of a vector, and of a partial result
constexpr int64_t kMaxColumns = 16;
constexpr int64_t kGroupsPerComputeUnit = 4;

// The vectors that a thread loads at once, and the registers that it needs beside them.
constexpr int64_t kMaxLoads = 8;
constexpr int64_t kSpareRegisters = 40;

int64_t threads_of(const Device& device) {
  return power_of_two_within(std::min(kThreads, device.capabilities().threads));
}

int64_t loads_of(const Device& device) {
  const int64_t loads = (gpu::Budget(device).registers() - kSpareRegisters) / (kWidth + 2);
  return power_of_two_within(std::clamp<int64_t>(loads, 2, kMaxLoads));
}

// Half as many where that leaves fewer threads idle.
int64_t columns_of(const View& input) {
  const int64_t half = kMaxColumns / 2;
  return divide_up(input.sizes[1] / kWidth, half) % 2 == 0 ? kMaxColumns : half;
}

int64_t slabs_of(const View& input) {
  return divide_up(input.sizes[1] / kWidth, columns_of(input));
}

int64_t pixels_of(const View& input) { return input.count() / input.sizes[1]; }

// Enough splits to fill the device, each with as many tiles.
Dims partial_sizes(const Device& device, const View& input, int64_t steps) {
  const int64_t tiles = divide_up(pixels_of(input), threads_of(device) / columns_of(input) * steps);
  const int64_t most = std::max<int64_t>(
      kGroupsPerComputeUnit * device.capabilities().compute_units / slabs_of(input), 1);
  return {input.sizes[1], divide_up(tiles, divide_up(tiles, most)), kWidth};
}

}  // namespace

bool ChannelPartials::suits(const View& view) {
  const int64_t channels = view.sizes[1];
  return computed_as(view.dtype) == DType::kFloat32 && view.count() > 0 && channels % kWidth == 0 &&
         channels >= kWidth * kMaxColumns / 2 &&
         view.data.offset() % (kWidth * bytes_of(view.dtype)) == 0 &&
         view.is_same_as(dense(view.data, view.dtype, view.sizes, channels_last(view.rank())));
}

ChannelPartials::ChannelPartials(Device& device, const View& input)
    : partials_(device, DType::kFloat32, partial_sizes(device, input, loads_of(device))) {
  Launch launch(device, "ops/normalization/batch_norm/channel_moments.comp");
  run(launch.threads(threads_of(device)), input, loads_of(device));
}

ChannelPartials::ChannelPartials(Device& device, const View& input, const View& gradient,
                                 const View& mean)
    : partials_(device, DType::kFloat32, partial_sizes(device, input, loads_of(device) / 2)) {
  Launch launch(device, "ops/normalization/batch_norm/channel_gradient_sums.comp");
  read_1d(launch.read("gradient", gradient), NAMES_1D(mean), mean);
  run(launch.threads(threads_of(device)), input, loads_of(device) / 2);
}

void ChannelPartials::run(Launch& launch, const View& input, int64_t steps) const {
  const int64_t splits = partials_.view().sizes[1];
  launch.compute_in(input.dtype)
      .define("VECTOR_WIDTH", kWidth)
      .define("COLUMNS", columns_of(input))
      .define("STEPS", steps)
      .read("src", input)
      .write("partials", partials_.view())
      .set_divisor("slabs", slabs_of(input))
      .set_index("splits", splits)
      .set_index("channels", input.sizes[1])
      .set_index("pixels", pixels_of(input))
      .run_groups(slabs_of(input) * splits);
}

void ChannelPartials::merge_in(Launch& launch) const {
  const View& partials = partials_.view();
  const int64_t threads = power_of_two_within(launch.threads());
  const int64_t team = std::min(power_of_two_from(partials.sizes[1]), threads);
  launch.threads(threads)
      .use_subgroups()
      .read("partials", partials)
      .set_int("team_bits", std::countr_zero(static_cast<uint64_t>(team)))
      .set_int("spacing_bits", 0)
      .set_index("splits", partials.sizes[1])
      .run_groups(divide_up(partials.sizes[0] * team, threads));
}

}  // namespace pumice::ops
