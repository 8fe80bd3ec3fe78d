#include "ops/gemm/epilogue/split_k.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

// A thread of split_k_reduce.comp reduces a vector of this many adjacent columns.
constexpr int64_t kReduceWidth = 4;

// Many splits mean few outputs, so a team of threads then shares each vector to keep the GPU busy.
constexpr int64_t kMinSplitsForTeams = 32;
constexpr int64_t kTeamSize = 16;

}  // namespace

SplitKReduction::SplitKReduction(Device& device, const Output& out, int64_t split_k)
    : device_(device), out_(out), split_k_(split_k) {
  if (split_k == 1) return;
  scratch_.emplace(device, computed_as(out.view.dtype),
                   Dims{out.batches() * split_k, out.m(), round_up(out.n(), kReduceWidth)});
  partials_ = Output{scratch_->view().narrowed(2, 0, out.n())};
}

void SplitKReduction::reduce() const {
  if (!scratch_) return;
  const int64_t vectors_per_row = divide_up(out_.n(), kReduceWidth);
  const int64_t vectors = out_.batches() * out_.m() * vectors_per_row;
  const int64_t team_size = split_k_ >= kMinSplitsForTeams ? kTeamSize : 1;
  Launch launch(device_, "ops/gemm/epilogue/split_k_reduce.comp");
  launch.label("sum_splits").compute_in(out_.view.dtype).define("TEAM_SIZE", team_size);
  bind_output(launch, out_, kReduceWidth);
  launch.read("partials", scratch_->view())
      .set_index("split_k", split_k_)
      .set_index("vectors", vectors)
      .set_divisor("vectors_per_row", vectors_per_row)
      .set_divisor("rows_per_batch", out_.m())
      .run_threads(vectors * team_size);
}

}  // namespace pumice::ops
