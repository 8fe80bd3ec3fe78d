#include "ops/matrix/product.h"

#include "gpu/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/matrix/factor.h"
#include "ops/matrix/tiling.h"
#include "ops/matrix/vectors.h"

namespace pumice::ops {
namespace {

using gpu::MatrixTier;

// A factor is read once for each tile of the other side. Past this many lines there, copying it
// into aligned memory first is cheaper than gathering it each time.
constexpr int64_t kLinesToRepay = 512;
constexpr int64_t kElementsToRepay = int64_t{1} << 18;

// Roughly, for budgeting a submit.
constexpr int64_t kMatrixUnitSpeedup = 8;

// The neighbouring columns that a thread of fma.comp holds.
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

int64_t output_run(MatrixTier tier, const Output& out) {
  if (tier == MatrixTier::kFma) return kFmaOutputRun;
  if (tier == MatrixTier::kCooperative2) return widest_run(out.view.dtype);
  // Where no run can be stored whole, neighbouring threads take neighbouring columns.
  return out.has_runs(8) ? 8 : out.has_runs(4) ? 4 : 1;
}

// With splits, `out` has a batch for each split of each batch.
void multiply_tiles(Device& device, const Product& product, const Tiling& tiling,
                    const Output& out) {
  const DType dtype = product.a.view.dtype;
  const int64_t row_tiles = divide_up(out.rows(), tiling.rows);
  const int64_t column_tiles = divide_up(out.columns(), tiling.columns);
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
  bind_output(
      launch, out, output_run(tiling.tier, out),
      tiling.tier == MatrixTier::kCooperative2 ? Stores::kWholeTiles : Stores::kByAccessors);
  launch.set_index("depth", product.depth)
      .set_index("split_depth", tiling.split_depth)
      .set_divisor("splits", tiling.splits)
      .set_divisor("tiles", row_tiles * column_tiles)
      .arithmetic(2 * product.out.view.count() * product.depth /
                  (tiling.tier == MatrixTier::kFma ? 1 : kMatrixUnitSpeedup))
      .run_groups(out.batches() * row_tiles * column_tiles);
}

}  // namespace

void multiply(Device& device, const Product& product) {
  if (product.out.view.count() == 0) return;
  if (has_few_vectors(product)) return multiply_vectors(device, product);
  Product aligned = product;
  const std::optional<Scratch> copy_of_a = realign(device, aligned.a, product.out.columns());
  const std::optional<Scratch> copy_of_b = realign(device, aligned.b, product.out.rows());
  const Tiling tiling = choose_tiling(device.capabilities(), aligned);
  const SplitSums sums(device, product.out, tiling.splits);
  multiply_tiles(device, aligned, tiling, sums.parts());
  sums.add_up();
}

}  // namespace pumice::ops
