#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

using Fields = Accumulator::Fields;

// The loads that a thread keeps in flight, when they are vectors and when they are single elements.
constexpr int64_t kVectorSteps = 4;
constexpr int64_t kScalarSteps = 8;

// In an outer reduction, a workgroup reads at least this many contiguous bytes. The second pass
// asks for less: partial results are so few that only the length of a thread's loop matters.
constexpr int64_t kCoalescedBytes = 256;
constexpr int64_t kCoalescedPartialBytes = 32;

// What the passes of one reduction have in common.
struct Job {
  Device& device;
  const Reduction& op;
  DType dtype;
  double divisor;
  double power;

  bool has_count() const { return op.accumulator.fields != Fields::kNone; }
  bool has_m2() const { return op.accumulator.fields == Fields::kMoments; }

  int64_t state_registers() const {
    return registers_of(dtype) * (has_m2() ? 2 : 1) + (has_count() ? 1 : 0);
  }
};

// The partial results of a split reduction: a State for each split of each row, with an array for
// each field.
struct Partials {
  Partials(const Job& job, const Dims& sizes) : values(job.device, computed_as(job.dtype), sizes) {
    if (job.has_count()) counts.emplace(job.device, DType::kUInt64, sizes);
    if (job.has_m2()) m2s.emplace(job.device, computed_as(job.dtype), sizes);
  }

  Scratch values;
  std::optional<Scratch> counts;
  std::optional<Scratch> m2s;
};

void read_elements(Launch& launch, const Job& job, const View& input) {
  static const Reduction& counting = reduction("count_nonzero");
  if (job.op.accumulator.fields == Fields::kPosition || &job.op == &counting) {
    launch.define("COMPARES_INPUT", 1);  // see fuse_prologue
  }
  launch.define("READS_PARTIALS", 0)
      .define_text("UPDATE", job.op.accumulator.update)
      .define("CASTS_INPUT", input.dtype != job.dtype)
      .read("src", input);
  if (!is_complex(input.dtype)) {
    launch.allow_fusion();
  } else if (job.op.is_norm()) {
    launch.define("TAKES_MODULUS", 1);
  }
}

void read_partials(Launch& launch, const Partials& partials) {
  launch.define("READS_PARTIALS", 1).read("src", partials.values.view());
  if (partials.counts) launch.read("counts", partials.counts->view());
  if (partials.m2s) launch.read("m2s", partials.m2s->view());
}

void write_partials(Launch& launch, const Partials& partials) {
  launch.define("WRITES_PARTIALS", 1).write("dst", partials.values.view());
  if (partials.counts) launch.write("counts", partials.counts->view());
  if (partials.m2s) launch.write("m2s", partials.m2s->view());
}

void write_results(Launch& launch, const Job& job, const Rows& rows,
                   std::span<const View> results) {
  launch.define("WRITES_PARTIALS", 0)
      .define_text("FINISH", job.op.finish)
      .set_value("divisor", job.divisor)
      .write("dst", results[0]);
  if (!is_complex(job.dtype) && !is_complex(results[0].dtype)) launch.allow_fusion();
  launch.set_indices("dst_kept_strides", rows.kept().strides(1));
  if (results.size() == 1) return;
  launch.define_text("FINISH_SECOND", job.op.second.value())
      .write("second", results[1])
      .set_indices("second_kept_strides", rows.kept().strides(2));
}

// `bind` says where the pass reads and writes.
template <class Bind>
void run_pass(const Job& job, const Rows& rows, const Teams& teams, Bind bind) {
  Launch launch(job.device, "ops/reduction/reduce/reduce.comp");
  launch.label(job.op.name)
      .allow_complex()
      .use_subgroups(teams.lanes)
      .compute_in(job.dtype)
      .define("HAS_COUNT", job.has_count())
      .define("HAS_M2", job.has_m2())
      .define_text("IDENTITY", job.op.accumulator.identity)
      .define_text("COMBINE", job.op.accumulator.combine);
  bind(launch);
  if (job.op.domain == Reduction::Domain::kPower) launch.set_value("power", job.power);
  rows.set_strides(launch, STRIDES_OF(src), 0);
  rows.run(launch, teams);
}

void reduce_in_two_passes(const Job& job, const Rows& rows, const Teams& teams, const View& input,
                          std::span<View> results) {
  // Partials lie in the order in which the first pass numbers its rows; so must the results.
  Dims sizes = rows.kept().sizes().reversed();
  for (int i = 0; i < std::ssize(results); ++i) {
    results[i].sizes = sizes;
    results[i].strides = rows.kept().strides(i + 1).reversed();
  }
  sizes.insert(0, teams.splits);
  const Partials partials(job, sizes);
  run_pass(job, rows, teams, [&](Launch& launch) {
    read_elements(launch, job, input);
    write_partials(launch, partials);
  });

  const Rows splits({&partials.values.view(), 1}, results, DimSet().set(0), Rows::Vectorize::kNone);
  const Teams second_pass_teams = splits.covering_teams(
      job.device, {kScalarSteps, job.state_registers()}, kCoalescedPartialBytes);
  run_pass(job, splits, second_pass_teams, [&](Launch& launch) {
    read_partials(launch, partials);
    // Partials are few, but index_t must be wide enough for the counts in them.
    if (job.has_count()) launch.set_index("max_count", rows.reduced().count());
    write_results(launch, job, splits, results);
  });
}

}  // namespace

void reduce(Device& device, const Reduction& op, DType dtype, const View& input, DimSet dims,
            const ReductionOutputs& outputs, double parameter) {
  if (!op.accepts(dtype)) {
    fail<Unsupported>(op.name.text(), " has no kernel for ", name_of(dtype));
  }
  if (outputs.first.count() == 0) return;

  const auto per_row = [&](const View& out) {
    return out.rank() == input.rank() ? only_dims(out, ~dims) : out;
  };
  std::array<View, 2> views{per_row(outputs.first)};
  if (outputs.second) views[1] = per_row(*outputs.second);
  const std::span results(views.data(), outputs.second ? 2 : 1);

  const bool is_ordered = op.accumulator.fields == Fields::kPosition;
  const Rows rows({&input, 1}, results, dims, Rows::Vectorize::kAlongOrAcross,
                  is_ordered ? LoopNest::Order::kLogical : LoopNest::Order::kMemory);
  const auto length = static_cast<double>(rows.reduced().count());
  const Job job{device, op, dtype, std::max(length - parameter, 0.0), parameter};
  const int64_t steps = rows.vector_width() > 1 ? kVectorSteps : kScalarSteps;
  const ThreadTile tile{steps, registers_of(input.dtype), job.state_registers()};
  const Teams teams = rows.reducing_teams(device, tile, kCoalescedBytes);
  if (teams.splits > 1) return reduce_in_two_passes(job, rows, teams, input, results);
  run_pass(job, rows, teams, [&](Launch& launch) {
    read_elements(launch, job, input);
    write_results(launch, job, rows, results);
  });
}

}  // namespace pumice::ops
