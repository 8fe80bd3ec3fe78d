#include "ops/reduction/scan/scan.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/row_mapping/rows.h"

namespace pumice::ops {
namespace {

// The loads that a thread has in flight. Their states must fit in 16 KiB of shared memory.
constexpr int64_t kSteps = 4;
constexpr int64_t kScalarSteps = 8;

constexpr int64_t kCoalescedBytes = 512;
constexpr int64_t kGroupsPerComputeUnit = 8;

// Splitting rows reads them twice, which only a large gain in parallelism repays.
constexpr int64_t kMinSplits = 4;

int64_t tiles_per_split(const Device& device, const Rows& rows, const Teams& teams) {
  const int64_t tiles = rows.tiles_per_row(teams);
  const int64_t wanted_groups = device.capabilities().compute_units * kGroupsPerComputeUnit;
  const int64_t splits = std::min(tiles, wanted_groups / rows.groups_per_split(teams));
  return splits < kMinSplits ? tiles : divide_up(tiles, splits);
}

}  // namespace

void scan(Device& device, const Scan& op, const View& in, int dim, const View& out,
          const std::optional<View>& positions) {
  if (out.count() == 0) return;
  const std::array views{out, in, positions.value_or(out)};
  // A copy of the complex logaddexp for each element of a larger tile would spill.
  const bool is_long =
      is_complex(out.dtype) && std::string_view(op.name.text()) == kLogcumsumexp.name.text();
  const Rows rows(views, {}, DimSet().set(dim),
                  is_long ? Rows::Vectorize::kNone : Rows::Vectorize::kAlongOrAcross);
  const bool has_small_states = !positions && out.dtype != DType::kComplex128;
  const int64_t steps = is_long                                        ? 1
                        : rows.vector_width() == 1 && has_small_states ? kScalarSteps
                                                                       : kSteps;
  // A row has its carry, its aggregate, its prefix and a partner's aggregate. Along rows, each
  // step has its own aggregate and prefix.
  const int64_t state = registers_of(out.dtype) + (positions ? 1 : 0);
  const ThreadTile tile{steps, (rows.is_across() ? 1 : 2) * state, 4 * state};
  Teams teams = rows.covering_teams(device, tile, kCoalescedBytes);
  const int64_t tiles = tiles_per_split(device, rows, teams);
  teams.splits = divide_up(rows.tiles_per_row(teams), tiles);

  const auto begin_pass = [&](Launch& launch, bool writes_partials) {
    if (!positions) launch.allow_complex();  // which have no order
    launch.label(op.name)
        .use_subgroups(teams.lanes)
        .compute_in(out.dtype)
        .define_text("IDENTITY", op.identity)
        .define_text("COMBINE", op.combine)
        .define("HAS_POSITIONS", positions.has_value())
        .define("IS_ACROSS", rows.is_across())
        .define("CASTS", in.dtype != out.dtype)
        .define("WRITES_PARTIALS", writes_partials)
        .define("READS_PARTIALS", !writes_partials && teams.splits > 1)
        .read("src", in)
        .set_indices("src_kept_strides", rows.kept().strides(1))
        .set_index("src_stride", in.strides[dim])
        .set_index("tiles", tiles);
  };

  Launch launch(device, "ops/reduction/scan/scan.comp");
  begin_pass(launch, false);
  launch.write("dst", out)
      .set_indices("dst_kept_strides", rows.kept().strides(0))
      .set_index("dst_stride", out.strides[dim]);
  if (positions) {
    launch.write("positions", *positions)
        .set_indices("positions_kept_strides", rows.kept().strides(2))
        .set_index("positions_stride", positions->strides[dim]);
  }
  if (teams.splits == 1) return rows.run(launch, teams);

  const int64_t count = teams.splits * rows.kept().count();
  const Scratch partials(device, computed_as(out.dtype), {count});
  const Scratch partial_positions(device, DType::kInt64, {positions ? count : 0});
  Launch first(device, "ops/reduction/scan/scan.comp");
  begin_pass(first, true);
  first.write("partials", partials.view());
  launch.read("partials", partials.view());
  if (positions) {
    first.write("partial_positions", partial_positions.view());
    launch.read("partial_positions", partial_positions.view());
  }
  rows.run(first, teams);
  rows.run(launch, teams);
}

}  // namespace pumice::ops
