#include "ops/gemm/output.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

// The neighbouring columns that a thread of sum_splits.comp adds up.
constexpr int64_t kSumsRun = 4;

// Many splits mean few outputs, so a team of threads then shares each run.
constexpr int64_t kMinSplitsForTeams = 32;
constexpr int64_t kTeamSize = 16;

bool has_runs_in_rows(const View& view, int row_rank, int64_t length) {
  const int last = view.rank() - 1;
  const bool is_one_dimension = last == 1 + row_rank;
  return view.has_aligned_vectors(last, std::min(length, max_vector_width(view.dtype))) &&
         (is_one_dimension || view.sizes[last] % length == 0);
}

}  // namespace

bool Output::has_runs(int64_t length) const { return has_runs_in_rows(view, row_rank, length); }

Output Output::transposed() const {
  Output out{view.transposed(1, 2), epilogue};
  if (epilogue.addend) out.epilogue.addend = epilogue.addend->transposed(1, 2);
  return out;
}

void bind_output(Launch& launch, const Output& out, int64_t run) {
  const std::optional<View>& addend = out.epilogue.addend;
  const int inner_dims = out.view.rank() - 3;
  launch.write("dst", out.view)
      .allow_fusion()
      .define("OUTPUT_RUN", run)
      .define("STORES_RUNS", run > 1 && out.has_runs(run))
      .define("ENDS_WITHIN_RUN", out.columns() % run != 0)
      .define("INNER_DIMS", inner_dims)
      .define("ROW_RANK", out.row_rank)
      .define("HAS_ADDEND", addend.has_value())
      .set_indices("dst_strides", out.view.strides)
      .set_index("rows", out.rows())
      .set_index("columns", out.columns())
      .set_value("alpha", out.epilogue.alpha);
  if (inner_dims > 0) {
    launch.set_divisors("inner_sizes",
                        std::span(out.view.sizes).subspan(out.row_rank > 1 ? 2 : 3, inner_dims));
  }
  if (const std::optional<View>& scales = out.epilogue.column_scales) {
    launch.read("scales", *scales).set_index("scale_stride", scales->strides[0]);
  }
  if (!addend) return;
  launch.read("addend", *addend)
      .define("ADDEND_HAS_RUNS", run > 1 && has_runs_in_rows(*addend, out.row_rank, run))
      .set_indices("addend_strides", addend->strides)
      .set_value("beta", out.epilogue.beta);
}

SplitSums::SplitSums(Device& device, const Output& out, int64_t splits)
    : device_(device), out_(out), splits_(splits) {
  if (splits == 1) return;
  scratch_.emplace(device, computed_as(out.view.dtype),
                   Dims{out.batches() * splits, out.rows(), round_up(out.columns(), kSumsRun)});
  parts_ = Output{scratch_->view().narrowed(2, 0, out.columns())};
}

void SplitSums::add_up() const {
  if (!scratch_) return;
  const int64_t runs_in_row = divide_up(out_.columns(), kSumsRun);
  const int64_t runs = out_.batches() * out_.rows() * runs_in_row;
  const int64_t team_size = splits_ >= kMinSplitsForTeams ? kTeamSize : 1;
  Launch launch(device_, "ops/gemm/sum_splits.comp");
  launch.compute_in(out_.view.dtype).define("TEAM_SIZE", team_size);
  bind_output(launch, out_, kSumsRun);
  launch.read("sums", scratch_->view())
      .set_index("splits", splits_)
      .set_index("runs", runs)
      .set_divisor("runs_in_row", runs_in_row)
      .set_divisor("rows_in_batch", out_.rows())
      .run_threads(runs * team_size);
}

}  // namespace pumice::ops
