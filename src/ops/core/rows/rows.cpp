#include "ops/core/rows/rows.h"

#include <bit>

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

constexpr int64_t kGroupThreads = 256;

// Each element of a run costs registers, so one-byte dtypes make do with 8-byte accesses.
constexpr int64_t kLongestRun = 8;

// 8-byte accesses to 16-bit floats, which is what planes of 14 by 14 allow.
constexpr int64_t kShorterRun = 4;

// Along rows, teams shrink no further than this, which most devices combine without a barrier.
constexpr int64_t kSmallTeam = 32;

// This many workgroups keep a compute unit's loads flowing.
constexpr int64_t kGroupsPerComputeUnit = 4;

// Slices shorter than this do not repay a second pass.
constexpr int64_t kBatchesInSlice = 4;

int64_t groups_to_fill(const Device& device) {
  return device.capabilities().compute_units * kGroupsPerComputeUnit;
}

int64_t floor_log2(int64_t value) { return std::bit_width(static_cast<uint64_t>(value)) - 1; }

int64_t group_threads(const Device& device) {
  return int64_t{1} << floor_log2(std::min(kGroupThreads, device.capabilities().threads));
}

LoopNest nest_over(DimSet dims, std::span<const View> whole, std::span<const View> others,
                   LoopNest::Order order) {
  std::array<View, LoopNest::kMaxViews> views;
  size_t count = 0;
  for (const View& view : whole) views.at(count++) = only_dims(view, dims);
  for (const View& view : others) views.at(count++) = view;
  return LoopNest({views.data(), count}, order);
}

bool lies_across(const LoopNest& kept, const LoopNest& reduced) {
  if (kept.count() == 1) return false;
  return reduced.count() == 1 || kept.strides(0)[0] < reduced.strides(0)[0];
}

// Whether a view's loops, from `first` on, all move by whole runs.
bool moves_by_runs(const LoopNest& nest, int view, int first, int64_t length) {
  for (int loop = first; loop < nest.rank(); ++loop) {
    if (nest.sizes()[loop] > 1 && nest.strides(view)[loop] % length != 0) return false;
  }
  return true;
}

}  // namespace

View only_dims(const View& view, DimSet dims) {
  View part{view.data, view.dtype, {}, {}};
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (!dims[dim]) continue;
    part.sizes.push_back(view.sizes[dim]);
    part.strides.push_back(view.strides[dim]);
  }
  return part;
}

Rows::Rows(std::span<const View> whole, std::span<const View> per_row, DimSet reduced,
           Vectorize runs, LoopNest::Order order)
    : kept_(nest_over(~reduced, whole, per_row, LoopNest::Order::kMemory)),
      reduced_(nest_over(reduced, whole, {}, order)),
      element_bytes_(bytes_of(whole[0].dtype)),
      is_across_(lies_across(kept_, reduced_)) {
  if (runs == Vectorize::kNone || (runs == Vectorize::kAlong && is_across_)) return;
  int64_t length = kLongestRun;
  for (const View& view : whole) length = std::min(length, max_vector_width(view.dtype));
  if (length > kShorterRun && !has_aligned_vectors(whole, length)) length = kShorterRun;
  if (has_aligned_vectors(whole, length)) (is_across_ ? across_ : along_) = length;
}

bool Rows::has_aligned_vectors(std::span<const View> whole, int64_t length) const {
  const LoopNest& inner = is_across_ ? kept_ : reduced_;
  const LoopNest& outer = is_across_ ? reduced_ : kept_;
  if (inner.sizes()[0] % length != 0) return false;
  for (int i = 0; i < std::ssize(whole); ++i) {
    const bool is_aligned = whole[i].data.offset() % (length * bytes_of(whole[i].dtype)) == 0 &&
                            moves_by_runs(inner, i, 1, length) &&
                            moves_by_runs(outer, i, 0, length);
    if (!is_aligned || inner.strides(i)[0] != 1) return false;
  }
  return true;
}

Teams Rows::covering_teams(const Device& device, int64_t steps, int64_t coalesced_bytes) const {
  int64_t largest = group_threads(device);
  if (is_across_) {
    const int64_t neighbours = std::min(kept_.sizes()[0], coalesced_bytes / element_bytes_);
    largest /= std::min(largest, power_of_two_from(neighbours / across_));
  }
  return {std::min(largest, power_of_two_from(divide_up(reduced_.count(), steps * along_))), steps};
}

Teams Rows::gathering_teams(const Device& device, int64_t steps, int64_t coalesced_bytes) const {
  Teams teams = covering_teams(device, steps, coalesced_bytes);
  // Smaller teams spend less on combining.
  while (teams.size > (is_across_ ? 1 : kSmallTeam) &&
         groups_in_slice(device, teams) >= 2 * groups_to_fill(device)) {
    teams.size /= 2;
  }
  teams.slices = std::clamp<int64_t>(batches_in_row(teams) / kBatchesInSlice, 1,
                                     filling_slices(device, teams));
  return teams;
}

int64_t Rows::filling_slices(const Device& device, const Teams& teams) const {
  return std::max<int64_t>(groups_to_fill(device) / groups_in_slice(device, teams), 1);
}

int64_t Rows::batches_in_row(const Teams& teams) const {
  return divide_up(reduced_.count(), teams.size * teams.steps * along_);
}

int64_t Rows::groups_in_slice(const Device& device, const Teams& teams) const {
  return divide_up(kept_.count() / across_, group_threads(device) / teams.size);
}

void Rows::set_strides(Launch& launch, const StrideNames& names, int view) const {
  launch.set_indices(names.kept, kept_.strides(view))
      .set_indices(names.reduced, reduced_.strides(view));
}

void Rows::run(const Device& device, Launch& launch, const Teams& teams) const {
  const int64_t threads = group_threads(device);
  const int64_t groups = groups_in_slice(device, teams);
  launch.threads(threads)
      .define("ALONG", along_)
      .define("ACROSS", across_)
      .define("STEPS", teams.steps)
      .set_int("team_bits", floor_log2(teams.size))
      .set_int("spacing_bits", is_across_ ? floor_log2(threads / teams.size) : 0)
      .set_divisor("groups_in_slice", groups)
      .set_index("slices", teams.slices)
      .set_index("row_count", kept_.count())
      .set_index("row_length", reduced_.count())
      .set_divisors("kept_sizes", kept_.sizes())
      .set_divisors("reduced_sizes", reduced_.sizes())
      .run_groups(groups * teams.slices);
}

}  // namespace pumice::ops
