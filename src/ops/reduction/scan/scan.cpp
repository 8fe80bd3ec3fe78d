#include "ops/reduction/scan/scan.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/rows/rows.h"

namespace pumice::ops {
namespace {

// The runs that a thread has in flight. Their states must fit in 16 KiB of shared memory.
constexpr int64_t kSteps = 4;
constexpr int64_t kNarrowSteps = 8;

constexpr int64_t kCoalescedBytes = 512;
constexpr int64_t kGroupsPerComputeUnit = 8;

// Slicing rows reads them twice, which only a large gain in parallelism repays.
constexpr int64_t kMinSlices = 4;

int64_t batches_in_slice(const Device& device, const Rows& rows, const Teams& teams) {
  const int64_t batches = rows.batches_in_row(teams);
  const int64_t wanted_groups = device.capabilities().compute_units * kGroupsPerComputeUnit;
  const int64_t slices = std::min(batches, wanted_groups / rows.groups_in_slice(device, teams));
  return slices < kMinSlices ? batches : divide_up(batches, slices);
}

}  // namespace

void scan(Device& device, const Scan& op, const View& in, int dim, const View& out,
          const std::optional<View>& positions) {
  if (out.count() == 0) return;
  const std::array views{out, in, positions.value_or(out)};
  const Rows rows(views, {}, DimSet().set(dim), Rows::Vectorize::kAlongOrAcross);
  const int64_t steps = rows.vector_width() == 1 && !positions ? kNarrowSteps : kSteps;
  Teams teams = rows.covering_teams(device, steps, kCoalescedBytes);
  const int64_t batches = batches_in_slice(device, rows, teams);
  teams.slices = divide_up(rows.batches_in_row(teams), batches);

  const auto begin_pass = [&](Launch& launch, bool writes_totals) {
    launch.label(op.name)
        .use_subgroups()
        .compute_in(out.dtype)
        .define_text("IDENTITY", op.identity)
        .define_text("COMBINE", op.combine)
        .define("HAS_POSITIONS", positions.has_value())
        .define("IS_ACROSS", rows.is_across())
        .define("CASTS", in.dtype != out.dtype)
        .define("WRITES_TOTALS", writes_totals)
        .define("READS_TOTALS", !writes_totals && teams.slices > 1)
        .read("src", in)
        .set_indices("src_kept_strides", rows.kept().strides(1))
        .set_index("src_stride", in.strides[dim])
        .set_index("batches", batches);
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
  if (teams.slices == 1) return rows.run(device, launch, teams);

  const int64_t count = teams.slices * rows.kept().count();
  const Scratch totals(device, computed_as(out.dtype), {count});
  const Scratch total_positions(device, DType::kInt64, {positions ? count : 0});
  Launch first(device, "ops/reduction/scan/scan.comp");
  begin_pass(first, true);
  first.write("totals", totals.view());
  launch.read("totals", totals.view());
  if (positions) {
    first.write("total_positions", total_positions.view());
    launch.read("total_positions", total_positions.view());
  }
  rows.run(device, first, teams);
  rows.run(device, launch, teams);
}

}  // namespace pumice::ops
