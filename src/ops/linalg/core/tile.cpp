#include "ops/linalg/core/tile.h"

#include <bit>

#include "gpu/device/budget.h"

namespace pumice::ops::linalg {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr int64_t kMinThreads = 64;
constexpr int64_t kMaxThreads = 512;
constexpr int64_t kMinElements = 8;

// A tile takes a quarter of the budget, since the largest workgroup leaves a thread half of it.
constexpr int64_t kMinWords = 32;
constexpr int64_t kMaxWords = 64;

// A software device takes seconds to compile a large tile, and gains nothing from it.
constexpr int64_t kSoftwareWords = 16;

// For the broadcast lines.
constexpr int64_t kReservedSharedBytes = 4 * kKiB;

}  // namespace

TileLimits::TileLimits(Device& device, DType dtype)
    : subgroup_(device.capabilities().subgroup_size) {
  if (real_of(dtype) != DType::kFloat32 && real_of(dtype) != DType::kFloat64) {
    fail<Unsupported>("matrices of ", name_of(dtype), " cannot be factored");
  }
  device.require(dtype);
  const gpu::Budget budget(device);
  const bool is_software = device.quirks().is_software;
  const int64_t words =
      is_software ? kSoftwareWords
                  : std::clamp(power_of_two_from(budget.registers()) / 4, kMinWords, kMaxWords);
  elements_ = std::max(words * kWordBytes / bytes_of(dtype), kMinElements);

  // A thread shares the state of a reduction, and its subgroup the sums of half a row.
  const int64_t lanes = device.has(gpu::Tier::kSubgroups) ? budget.lanes() : 1;
  const int64_t shared_bytes = (3 + divide_up(elements_ / 2, lanes)) * bytes_of(dtype);
  const gpu::Capabilities& can = device.capabilities();
  const int64_t threads =
      std::min(can.threads, (can.shared_bytes - kReservedSharedBytes) / shared_bytes);
  const int64_t largest = device.quirks().hoists_loads ? kMaxThreads / 2 : kMaxThreads;
  team_ =
      std::clamp(power_of_two_within(threads), kMinThreads, is_software ? kMinThreads : largest);
}

Tile TileLimits::fit(int64_t rows, int64_t columns) const { return fit(rows, columns, elements_); }

Tile TileLimits::fit(int64_t rows, int64_t columns, int64_t max_width) const {
  const int64_t height = power_of_two_from(rows);
  const int64_t own_rows = divide_up(height, team_);
  const int64_t width =
      std::min({power_of_two_from(std::max(columns, kMinWidth)), elements_ / own_rows, max_width});
  return {std::max(height / own_rows, width), own_rows, width};
}

int64_t TileLimits::right_hand_sides(const Tile& tile, int64_t wanted) const {
  if (wanted == 1) return 1;
  return std::min(wanted <= kMinWidth ? kMinWidth : tile.width, elements_ / 4);
}

TileLimits::Column TileLimits::divide_column(int64_t rows) const {
  constexpr int64_t kMaxTeam = 256;
  constexpr int64_t kMinRowsPerThread = 4;
  const int64_t team = std::max(std::min(team_, kMaxTeam), subgroup_);
  return {{.team = team}, std::min(divide_up(rows, team * kMinRowsPerThread), team)};
}

TeamLaunch::TeamLaunch(Device& device, gpu::Name shader, DType dtype, const Tile& tile)
    : Launch(device, shader), tile_(tile), dtype_(dtype) {
  allow_complex()
      .compute_in(dtype)
      .threads(std::max({tile.team, kMinThreads, device.capabilities().subgroup_size}))
      .use_subgroups()
      .define("TEAM", tile.team)
      .define("ROWS", tile.rows)
      .define("WIDTH", tile.width)
      .set_int("team_bits", std::countr_zero(static_cast<uint64_t>(tile.team)))
      .set_int("spacing_bits", 0);
}

void TeamLaunch::run(int64_t batches, int64_t chunks, int64_t steps) {
  // Beside its products, a step rotates, selects and broadcasts. Wider dtypes are far slower.
  const int64_t words = bytes_of(dtype_) / kWordBytes;
  const int64_t operations = 16 * words * words * steps * tile_.team * tile_.rows * tile_.width;
  const int64_t tasks = batches * chunks;
  set_index("tasks", tasks)
      .set_divisor("chunks", chunks)
      .arithmetic(tasks * operations)
      .run_threads(tasks * tile_.team);
}

}  // namespace pumice::ops::linalg
