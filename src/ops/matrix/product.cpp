#include "ops/matrix/product.h"

#include "gpu/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/matrix/factor.h"
#include "ops/matrix/tiling.h"

namespace pumice::ops {
namespace {

using gpu::MatrixTier;

// A factor is read once for each tile of the other side. Past this many lines there, copying it
// into aligned memory first is cheaper than gathering it each time.
constexpr int64_t kLinesToRepay = 512;
constexpr int64_t kElementsToRepay = int64_t{1} << 18;

// Roughly, for budgeting a submit.
constexpr int64_t kMatrixUnitSpeedup = 8;

// The most outputs that a thread stores at once.
constexpr int64_t kFmaOutputRun = 4;

// Copies an unaligned factor into lines that are padded with zeros to whole runs.
std::optional<Scratch> realign(Device& device, Factor& factor, int64_t other_lines) {
  if (factor.patches || other_lines < kLinesToRepay || factor.view.count() < kElementsToRepay ||
      loads_runs(choose_fetch(factor))) {
    return std::nullopt;
  }
  const int inner = factor.view.strides[2] <= factor.view.strides[1] ? 2 : 1;
  const View source = factor.view.transposed(inner, 2);
  const int64_t length = source.sizes[2];
  const int64_t padded = round_up(length, widest_run(source.dtype));
  Scratch copied(device, source.dtype, {source.sizes[0], source.sizes[1], padded});
  fill(device, copied.view().narrowed(2, length, padded - length), 0);
  copy(device, source, copied.view().narrowed(2, 0, length));
  factor.view = copied.view().transposed(inner, 2);
  return copied;
}

// See epilogue.glsl. `run` is the number of neighbouring columns that a thread has.
void bind_output(Launch& launch, const View& out, const Epilogue& epilogue, int64_t run) {
  const int last = out.rank() - 1;
  const bool has_images = out.rank() == 4;
  const bool stores_runs = out.has_aligned_runs(last, std::min(run, widest_run(out.dtype))) &&
                           (!has_images || out.sizes[last] % run == 0);
  launch.write("dst", out)
      .define("OUTPUT_RUN", run)
      .define("STORES_RUNS", stores_runs)
      .define("COLUMNS_SPAN_IMAGES", has_images)
      .define("HAS_ADDEND", epilogue.addend.has_value())
      .set_indices("dst_strides", out.strides)
      .set_index("rows", out.sizes[1])
      .set_index("columns", out.sizes.from(2).product())
      .set_value("alpha", epilogue.alpha);
  if (has_images) launch.set_divisor("pixels", out.sizes[last]);
  if (!epilogue.addend) return;
  launch.read("addend", *epilogue.addend)
      .set_indices("addend_strides", epilogue.addend->strides)
      .set_value("beta", epilogue.beta);
}

gpu::Name shader_of(MatrixTier tier) {
  if (tier == MatrixTier::kFma) return "ops/matrix/fma.comp";
  if (tier == MatrixTier::kCooperative) return "ops/matrix/cooperative.comp";
  return "ops/matrix/cooperative2.comp";
}

gpu::Name label_of(const Product& product, MatrixTier tier) {
  const bool is_convolution = product.a.patches || product.b.patches;
  if (tier == MatrixTier::kCooperative2) return "matmul_cooperative2";
  if (tier == MatrixTier::kFma) return is_convolution ? gpu::Name("convolution_fma") : "matmul_fma";
  return is_convolution ? gpu::Name("convolution_cooperative") : "matmul_cooperative";
}

// With splits, `out` has a batch for each split of each batch.
void multiply_tiles(Device& device, const Product& product, const Tiling& tiling, const View& out,
                    const Epilogue& epilogue) {
  const DType dtype = product.a.view.dtype;
  const int64_t row_tiles = divide_up(product.rows(), tiling.rows);
  const int64_t column_tiles = divide_up(product.columns(), tiling.columns);
  Launch launch(device, shader_of(tiling.tier));
  launch.label(label_of(product, tiling.tier))
      .compute_in(dtype)
      .threads(tiling.threads)
      .define("TILE_ROWS", tiling.rows)
      .define("TILE_COLUMNS", tiling.columns)
      .define("TILE_DEPTH", tiling.depth)
      .define("PART_ROWS", tiling.part_rows)
      .define("PART_COLUMNS", tiling.part_columns);
  if (tiling.tier == MatrixTier::kCooperative) {
    const gpu::MatrixShape shape = device.capabilities().matrix_shape(dtype).value();
    launch.use_subgroups()
        .define("FRAGMENT_ROWS", shape.rows)
        .define("FRAGMENT_COLUMNS", shape.columns)
        .define("FRAGMENT_DEPTH", shape.depth);
  }
  bind_factor(launch, Side::kA, product.a);
  bind_factor(launch, Side::kB, product.b);
  bind_output(launch, out, epilogue,
              tiling.tier == MatrixTier::kFma ? kFmaOutputRun : widest_run(dtype));
  launch.set_index("depth", product.depth)
      .set_index("split_depth", tiling.split_depth)
      .set_divisor("splits", tiling.splits)
      .set_divisor("tiles", row_tiles * column_tiles)
      .arithmetic(2 * product.out.count() * product.depth /
                  (tiling.tier == MatrixTier::kFma ? 1 : kMatrixUnitSpeedup))
      .run_groups(out.sizes[0] * row_tiles * column_tiles);
}

void multiply_in_splits(Device& device, const Product& product, const Tiling& tiling) {
  const DType dtype = product.a.view.dtype;
  const int64_t runs_in_row = divide_up(product.columns(), kFmaOutputRun);
  const Scratch sums(
      device, computed_as(dtype),
      {product.batches() * tiling.splits, product.rows(), runs_in_row * kFmaOutputRun});
  multiply_tiles(device, product, tiling, sums.view().narrowed(2, 0, product.columns()), {});

  const int64_t runs = product.batches() * product.rows() * runs_in_row;
  Launch launch(device, "ops/matrix/sum_splits.comp");
  launch.compute_in(dtype);
  bind_output(launch, product.out, product.epilogue, kFmaOutputRun);
  launch.read("sums", sums.view())
      .set_index("splits", tiling.splits)
      .set_index("runs", runs)
      .set_divisor("runs_in_row", runs_in_row)
      .set_divisor("rows_in_batch", product.rows())
      .run_threads(runs);
}

}  // namespace

void multiply(Device& device, const Product& product) {
  if (product.out.count() == 0) return;
  Product aligned = product;
  const std::optional<Scratch> copy_of_a = realign(device, aligned.a, product.columns());
  const std::optional<Scratch> copy_of_b = realign(device, aligned.b, product.rows());
  const Tiling tiling = choose_tiling(device.capabilities(), aligned);
  if (tiling.splits > 1) return multiply_in_splits(device, aligned, tiling);
  multiply_tiles(device, aligned, tiling, product.out, product.epilogue);
}

}  // namespace pumice::ops
