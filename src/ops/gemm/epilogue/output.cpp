#include "ops/gemm/epilogue/output.h"

#include <algorithm>

namespace pumice::ops {
namespace {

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

}  // namespace pumice::ops
