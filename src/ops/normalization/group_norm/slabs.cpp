#include "ops/normalization/group_norm/slabs.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/core/layout.h"
#include "ops/core/row_mapping/rows.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 256;
constexpr int64_t kRegistersForLargeGroups = 192;

// The vectors that a thread loads at once: in one pass at least and at most, and in two passes.
constexpr int64_t kMinCachedSteps = 2;
constexpr int64_t kMaxCachedSteps = 8;
constexpr int64_t kStreamedSteps = 4;

// What a thread needs beside its vectors: statistics, parameters and a fused activation.
constexpr int64_t kSpareRegisters = 52;

// A channels-last slab's line is at least this long. A shorter one lets more lines fit one pass.
constexpr int64_t kCachedLineBytes = 64;
constexpr int64_t kStreamedLineBytes = 256;

// Slabs that share a sector of the cache would each fetch it.
constexpr int64_t kSectorBytes = 32;

// A vector holds parts of at most so many groups.
constexpr int64_t kMaxParts = 4;

// This many workgroups keep a compute unit's loads flowing. More only have more to merge.
constexpr int64_t kMaxGroupsPerComputeUnit = 4;

// In the second pass each split reads the statistics of all, which may add 1 / this to its bytes.
constexpr int64_t kBytesPerStatisticsByte = 32;

struct Shape {
  DType dtype;
  int64_t samples;
  int64_t groups;
  int64_t group_channels;
  int64_t pixels;
  bool is_planar;
  int64_t width = 1;  // of a vector

  // The runs of a vector's elements that are sure to lie in one group.
  int64_t parts() const { return is_planar ? 1 : width / std::gcd(width, group_channels); }
  int64_t lines() const { return is_planar ? group_channels * pixels / width : pixels; }
  int64_t columns_of(int64_t slab_groups) const {
    return is_planar ? slab_groups : slab_groups * group_channels / width;
  }
};

struct Mapping {
  int64_t slab_groups;
  int64_t threads;
  int64_t steps;
  int64_t splits = 1;
};

int64_t usual_threads(const Device& device) {
  return power_of_two_within(std::min(kThreads, device.capabilities().threads));
}

// Each thread puts three numbers in shared memory for each part, and five for its team.
bool fits_shared_memory(const Device& device, const Shape& shape, int64_t threads) {
  return threads * (3 * shape.parts() + 5) * bytes_of(computed_as(shape.dtype)) <=
         gpu::Budget(device).shared_bytes(threads);
}

int64_t max_steps(const Device& device, const Shape& shape) {
  const int64_t step_registers = (shape.width + 2) * registers_of(shape.dtype);
  const int64_t steps = (gpu::Budget(device).registers() - kSpareRegisters) / step_registers;
  return power_of_two_within(std::clamp<int64_t>(steps, 1, kMaxCachedSteps));
}

std::optional<Shape> shape_of(const Device& device, int64_t groups, const View& input,
                              const View& out) {
  const auto are_both_in = [&](const Dims& order) {
    return input.is_same_as(dense(input.data, input.dtype, input.sizes, order)) &&
           out.is_same_as(dense(out.data, out.dtype, out.sizes, order));
  };
  const bool is_channels_last = input.sizes[1] > 1 && are_both_in(channels_last(input.rank()));
  if (!is_channels_last && !are_both_in(row_major(input.rank()))) return std::nullopt;
  Shape shape{.dtype = input.dtype,
              .samples = input.sizes[0],
              .groups = groups,
              .group_channels = input.sizes[1] / groups,
              .pixels = input.sizes.from(2).product(),
              .is_planar = !is_channels_last,
              .width = std::min(max_vector_width(input.dtype), max_vector_width(out.dtype))};
  const auto is_aligned = [&](const View& view) {
    return view.data.offset() % (shape.width * bytes_of(view.dtype)) == 0;
  };
  const int64_t innermost = shape.is_planar ? shape.pixels : input.sizes[1];
  while (shape.width > 1 &&
         (innermost % shape.width != 0 || !is_aligned(input) || !is_aligned(out) ||
          shape.parts() > kMaxParts || !fits_shared_memory(device, shape, usual_threads(device)))) {
    shape.width /= 2;
  }
  return shape;
}

// The fewest groups that give every thread work and make lines of `line_bytes`, or else the most
// that a workgroup can take. 0 if it cannot take one.
int64_t choose_slab_groups(const Shape& shape, int64_t threads, int64_t line_bytes,
                           int64_t alignment) {
  int64_t chosen = 0;
  for (int64_t groups = 1; groups <= std::min(shape.groups, threads); ++groups) {
    const int64_t channels = groups * shape.group_channels;
    if (shape.groups % groups != 0 || (!shape.is_planar && channels % shape.width != 0)) continue;
    const int64_t columns = shape.columns_of(groups);
    if (columns > threads) break;
    chosen = groups;
    const int64_t bytes = channels * bytes_of(shape.dtype);
    const bool coalesces = shape.is_planar || (bytes >= line_bytes && bytes % alignment == 0);
    if (coalesces && columns * shape.lines() >= threads) break;
  }
  return chosen;
}

std::optional<Mapping> map_one_pass(const Device& device, const Shape& shape) {
  const int64_t usual = usual_threads(device);
  const int64_t slab_groups = choose_slab_groups(shape, usual, kCachedLineBytes, 1);
  if (slab_groups == 0) return std::nullopt;
  const auto steps_with = [&](int64_t threads) {
    return divide_up(shape.lines(), threads / shape.columns_of(slab_groups));
  };
  // A workgroup shares one register file, so a larger one is only for devices that have plenty.
  const bool may_grow = gpu::Budget(device).registers() >= kRegistersForLargeGroups &&
                        2 * usual <= device.capabilities().threads &&
                        fits_shared_memory(device, shape, 2 * usual);
  const int64_t threads = may_grow && steps_with(usual) > kStreamedSteps ? 2 * usual : usual;
  const int64_t most = max_steps(device, shape);
  if (steps_with(threads) > most) return std::nullopt;
  const int64_t steps = std::max(round_up(steps_with(threads), 2), kMinCachedSteps);
  return Mapping{slab_groups, threads, std::min(steps, most)};
}

std::optional<Mapping> map_two_passes(const Device& device, const Shape& shape) {
  const int64_t threads = usual_threads(device);
  const int64_t slab_groups = choose_slab_groups(shape, threads, kStreamedLineBytes, kSectorBytes);
  if (slab_groups == 0) return std::nullopt;
  const int64_t steps = std::min(kStreamedSteps, max_steps(device, shape));
  const int64_t tiles = divide_up(shape.lines(), threads / shape.columns_of(slab_groups) * steps);
  const int64_t slabs = shape.samples * shape.groups / slab_groups;
  const int64_t group_bytes = shape.group_channels * shape.pixels * bytes_of(shape.dtype);
  const int64_t statistics_bytes = 2 * bytes_of(computed_as(shape.dtype));
  const int64_t affordable = group_bytes / (kBytesPerStatisticsByte * statistics_bytes);
  const int64_t most =
      std::min(divide_up(kMaxGroupsPerComputeUnit * device.capabilities().compute_units, slabs),
               static_cast<int64_t>(std::sqrt(affordable)) + 1);
  return Mapping{slab_groups, threads, steps, divide_up(tiles, divide_up(tiles, most))};
}

Launch& read_slabs(Launch& launch, const View& input) {
  return launch.compute_in(input.dtype).use_subgroups().read("src", input);
}

void bind_results(Launch& launch, const Norm& norm, const GroupStatistics& saved, const View& out) {
  launch.set_value("epsilon", norm.epsilon).write("dst", out).allow_fusion();
  read_1d(launch, NAMES_1D(weight), norm.weight);
  read_1d(launch, NAMES_1D(bias), norm.bias);
  write_1d(launch, NAMES_1D(means), saved.mean);
  write_1d(launch, NAMES_1D(invstds), saved.invstd);
}

void run_on_slabs(Launch& launch, const Shape& shape, const Mapping& mapping) {
  const int64_t columns = shape.columns_of(mapping.slab_groups);
  const int64_t rows = mapping.threads / columns;
  const int64_t channels = shape.groups * shape.group_channels;
  const int64_t slabs = shape.groups / mapping.slab_groups;
  const auto team = static_cast<uint64_t>(mapping.threads / mapping.slab_groups);
  launch.threads(mapping.threads)
      .define("IS_PLANAR", shape.is_planar)
      .define("VECTOR_WIDTH", shape.width)
      .define("PARTS", shape.parts())
      .define("STEPS", mapping.steps)
      .set_int("team_bits", std::bit_width(team) - 1)
      .set_int("spacing_bits", 0)
      .set_divisor("slabs", slabs)
      .set_divisor("slab_splits", mapping.splits)
      .set_divisor("columns", columns)
      .set_divisor("rows", rows)
      .set_divisor("group_channels", shape.group_channels)
      .set_divisor("plane_lines", shape.is_planar ? shape.pixels / shape.width : 1)
      .set_index("slab_groups", mapping.slab_groups)
      .set_index("group_entries", rows * columns * shape.parts() / mapping.slab_groups)
      .set_index("lines", shape.lines())
      .set_index("split_lines",
                 round_up(divide_up(shape.lines(), mapping.splits), rows * mapping.steps))
      .set_index("channels", channels)
      .set_index("sample_stride", channels * shape.pixels)
      .run_groups(shape.samples * slabs * mapping.splits);
}

}  // namespace

bool try_group_norm_by_slabs(Device& device, const Norm& norm, int64_t groups, const View& input,
                             const GroupStatistics& saved, const View& out) {
  if (input.count() == 0) return false;
  const std::optional<Shape> shape = shape_of(device, groups, input, out);
  if (!shape) return false;
  if (const std::optional<Mapping> mapping = map_one_pass(device, *shape)) {
    // Many tiny samples would leave most of each workgroup idle.
    const bool is_sparse =
        shape->columns_of(mapping->slab_groups) * shape->lines() < mapping->threads / 4;
    const int64_t workgroups = shape->samples * groups / mapping->slab_groups;
    if (is_sparse && workgroups > kMaxGroupsPerComputeUnit * device.capabilities().compute_units) {
      return false;
    }
    Launch launch(device, "ops/normalization/group_norm/group_norm_cached.comp");
    bind_results(read_slabs(launch, input).allow_fusion(), norm, saved, out);
    run_on_slabs(launch, *shape, *mapping);
    return true;
  }

  const std::optional<Mapping> mapping = map_two_passes(device, *shape);
  if (!mapping) return false;
  const Scratch partials(device, computed_as(input.dtype),
                         {shape->samples, groups, mapping->splits, 2});
  Launch first(device, "ops/normalization/group_norm/group_norm_moments.comp");
  run_on_slabs(read_slabs(first, input).write("partials", partials.view()), *shape, *mapping);
  Launch second(device, "ops/normalization/group_norm/group_norm_apply.comp");
  bind_results(read_slabs(second, input).read("partials", partials.view()), norm, saved, out);
  run_on_slabs(second, *shape, *mapping);
  return true;
}

}  // namespace pumice::ops
