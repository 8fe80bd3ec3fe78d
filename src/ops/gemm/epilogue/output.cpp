#include "ops/gemm/epilogue/output.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

// The neighbouring columns that a thread of sum_splits.comp adds up.
constexpr int64_t kReduceWidth = 4;

// Many splits mean few outputs, so a team of threads then shares each run.
constexpr int64_t kMinSplitsForTeams = 32;
constexpr int64_t kTeamSize = 16;

bool has_vectors_along_n(const View& view, int row_rank, int64_t width) {
  const int last = view.rank() - 1;
  const bool is_one_dimension = last == 1 + row_rank;
  return view.has_aligned_vectors(last, std::min(width, max_vector_width(view.dtype))) &&
         (is_one_dimension || view.sizes[last] % width == 0);
}

}  // namespace

bool Output::can_store_vectors(int64_t width) const {
  return has_vectors_along_n(view, row_rank, width);
}

Output Output::transposed() const {
  Output out{view.transposed(1, 2), epilogue};
  if (epilogue.addend) out.epilogue.addend = epilogue.addend->transposed(1, 2);
  return out;
}

void bind_output(Launch& launch, const Output& out, int64_t width) {
  const std::optional<View>& addend = out.epilogue.addend;
  const int inner_dims = out.view.rank() - 3;
  launch.write("dst", out.view)
      .allow_fusion()
      .define("OUTPUT_WIDTH", width)
      .define("STORES_VECTORS", width > 1 && out.can_store_vectors(width))
      .define("HAS_PARTIAL_VECTOR", out.n() % width != 0)
      .define("INNER_DIMS", inner_dims)
      .define("ROW_RANK", out.row_rank)
      .define("HAS_ADDEND", addend.has_value())
      .set_indices("dst_strides", out.view.strides)
      .set_index("m", out.m())
      .set_index("n", out.n())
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
      .define("ADDEND_IS_VECTORIZED",
              width > 1 && has_vectors_along_n(*addend, out.row_rank, width))
      .set_indices("addend_strides", addend->strides)
      .set_value("beta", out.epilogue.beta);
}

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
