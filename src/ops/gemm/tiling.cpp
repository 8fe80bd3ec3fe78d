#include "ops/gemm/tiling.h"

#include "ops/gemm/direct.h"
#include "ops/gemm/factor.h"
#include "ops/gemm/vectors.h"

namespace pumice::ops {
namespace {

using enum MatrixKernel;

// The neighbouring columns that a thread of fma.comp holds.
constexpr int64_t kFmaOutputRun = 4;

gpu::Name shader_of(MatrixKernel kernel) {
  if (kernel == kVectors) return "ops/gemm/vectors.comp";
  if (kernel == kFma) return "ops/gemm/fma.comp";
  if (kernel == kCooperative) return "ops/gemm/cooperative.comp";
  return "ops/gemm/direct.comp";
}

gpu::Name label_of(const Product& product, MatrixKernel kernel) {
  const bool is_convolution = product.has_patches();
  if (kernel == kDirect) return "matmul_direct";
  if (kernel == kFma) return is_convolution ? gpu::Name("convolution_fma") : "matmul_fma";
  return is_convolution ? gpu::Name("convolution_cooperative") : "matmul_cooperative";
}

int64_t output_run(MatrixKernel kernel, const Output& out) {
  if (kernel == kFma) return kFmaOutputRun;
  if (kernel == kDirect) return 1;
  const int64_t widest = max_vector_width(out.view.dtype);
  if (out.has_runs(widest)) return widest;
  // Where no run can be stored whole, neighbouring threads take neighbouring columns.
  return out.has_runs(4) ? 4 : 1;
}

// Returns the number of workgroups. With splits, `out` has a batch for each split of each batch.
int64_t bind_tiles(Device& device, Launch& launch, const Product& product, const Tiling& tiling,
                   const Output& out) {
  launch.label(label_of(product, tiling.kernel))
      .compute_in(product.dtype())
      .threads(tiling.threads)
      .define("TILE_ROWS", tiling.rows)
      .define("TILE_COLUMNS", tiling.columns)
      .define("TILE_DEPTH", tiling.depth)
      .define("PART_ROWS", tiling.part_rows)
      .define("PART_COLUMNS", tiling.part_columns)
      .define("IS_PIPELINED", tiling.is_pipelined);
  if (tiling.kernel == kDirect) bind_layouts(device, launch, product.dtype());
  if (tiling.kernel == kCooperative || tiling.kernel == kDirect) {
    const gpu::MatrixShape shape = fragment_of(device.capabilities(), product.dtype()).value();
    launch.use_subgroups()
        .define("LAYERS", tiling.layers)
        .define("IN_PAIRS", product.dtype() == DType::kFloat32)
        .define("FRAGMENT_M", shape.m)
        .define("FRAGMENT_N", shape.n)
        .define("FRAGMENT_K", shape.k);
  }
  bind_factor(launch, Side::kA, product.a);
  bind_factor(launch, Side::kB, product.b);
  bind_quantization(launch, product.quantization);
  bind_output(launch, out, output_run(tiling.kernel, out));
  launch.set_index("depth", product.depth)
      .set_index("split_depth", tiling.split_depth(product.depth))
      .set_divisor("splits", tiling.splits)
      .set_divisor("tiles", tiling.count_tiles(out) / out.batches())
      .arithmetic(2 * product.out.view.count() * product.depth /
                  (tiling.kernel == kFma ? 1 : gpu::kMatrixUnitSpeedup));
  return tiling.count_tiles(out);
}

// Calls `use` with the bound launch, its number of workgroups, and the sums that it makes.
template <class Use>
auto with_launch(Device& device, const Product& given, const Tiling& tiling, Use use) {
  const bool is_vectors = tiling.kernel == kVectors;
  const std::optional<Product> swapped = is_vectors ? with_vectors_as_rows(given) : std::nullopt;
  const Product& product = swapped ? *swapped : given;
  const SplitSums sums(device, product.out, tiling.splits);
  Launch launch(device, shader_of(tiling.kernel));
  const auto bind = is_vectors ? bind_vectors : bind_tiles;
  return use(launch, bind(device, launch, product, tiling, sums.parts()), sums);
}

}  // namespace

std::string describe(const Tiling& tiling) {
  constexpr std::array kNames{"vectors", "fma", "cooperative", "direct"};
  return concat(kNames[static_cast<size_t>(tiling.kernel)], ' ', tiling.rows, 'x', tiling.columns,
                'x', tiling.depth,
                tiling.splits > 1 ? concat(" in ", tiling.splits, " splits") : "");
}

void multiply_with(Device& device, const Product& product, const Tiling& tiling) {
  with_launch(device, product, tiling, [](Launch& launch, int64_t groups, const SplitSums& sums) {
    launch.run_groups(groups);
    sums.add_up();
  });
}

gpu::Resources resources_of(Device& device, const Product& product, const Tiling& tiling) {
  return with_launch(device, product, tiling, [](Launch& launch, int64_t groups, const SplitSums&) {
    return launch.resources(groups);
  });
}

int64_t shared_bytes_of(const gpu::Capabilities& capabilities, DType dtype, const Tiling& tiling) {
  const int64_t lines = tiling.rows + tiling.columns;
  if (tiling.kernel == kFma) {
    return (tiling.is_pipelined ? 2 : 1) * tiling.depth * (lines + 8) *
           bytes_of(computed_as(dtype));
  }
  if (tiling.kernel != kCooperative) return 0;
  // Either side of a tile may be the one that is padded.
  const int64_t padding =
      std::max(tiling.rows, tiling.depth) + std::max(tiling.columns, tiling.depth);
  const int64_t strip_rows =
      tiling.threads / capabilities.subgroup_size * fragment_of(capabilities, dtype).value().m;
  return std::max((lines * tiling.depth + 8 * padding) * bytes_of(dtype),
                  strip_rows * (tiling.part_columns + 8) * 4);
}

std::optional<gpu::MatrixShape> fragment_of(const gpu::Capabilities& capabilities, DType dtype) {
  return capabilities.matrix_shape(dtype == DType::kFloat32 ? DType::kBFloat16 : dtype);
}

}  // namespace pumice::ops
