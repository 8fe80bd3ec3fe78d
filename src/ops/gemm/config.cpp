#include "ops/gemm/config.h"

#include "gpu/device/quirks.h"
#include "ops/gemm/epilogue/split_k.h"
#include "ops/gemm/kernels/gemm_skinny.h"
#include "ops/gemm/kernels/gemv.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/scaling/scaling.h"
#include "ops/gemm/tuning/footprint.h"

namespace pumice::ops {
namespace {

using enum GemmKernel;

// A thread of gemm_fma.comp holds its accumulators in vectors of this many columns.
constexpr int64_t kFmaOutputWidth = 4;

// The narrowest fragment has this many columns.
constexpr int64_t kMaxOutputWidth = 8;

gpu::Name shader_of(GemmKernel kernel) {
  if (kernel == kGemv) return "ops/gemm/kernels/gemv.comp";
  if (kernel == kFma) return "ops/gemm/kernels/gemm_fma.comp";
  if (kernel == kCooperative) return "ops/gemm/kernels/gemm_cooperative.comp";
  return "ops/gemm/kernels/gemm_skinny.comp";
}

gpu::Name label_of(const Gemm& gemm, const GemmConfig& config) {
  const GemmKernel kernel = config.kernel;
  const bool is_convolution = gemm.has_im2col();
  if (config.arithmetic == FmaArithmetic::kFloat16Sums) return "matmul_float16_sums";
  if (config.arithmetic == FmaArithmetic::kInt8Dot) {
    return is_convolution ? gpu::Name("convolution_int8_dot") : "matmul_int8_dot";
  }
  if (gemm.is_int8()) {
    if (kernel == kFma) return is_convolution ? gpu::Name("convolution_int8") : "matmul_int8";
    return is_convolution ? gpu::Name("convolution_int8_cooperative") : "matmul_int8_cooperative";
  }
  if (gemm.grouping) return kernel == kFma ? gpu::Name("grouped_fma") : "grouped_cooperative";
  if (kernel == kSkinny) return "matmul_direct";
  if (kernel == kFma) return is_convolution ? gpu::Name("convolution_fma") : "matmul_fma";
  return is_convolution ? gpu::Name("convolution_cooperative") : "matmul_cooperative";
}

int64_t output_width(GemmKernel kernel, const Output& out) {
  if (kernel == kFma) return kFmaOutputWidth;
  if (kernel == kSkinny) return 1;
  const int64_t widest = std::min(max_vector_width(out.view.dtype), kMaxOutputWidth);
  if (out.can_store_vectors(widest)) return widest;
  // Without vector stores, adjacent threads take adjacent columns so that their stores coalesce.
  return out.can_store_vectors(4) ? 4 : 1;
}

bool is_scaled(const Device& device, const Gemm& gemm, const GemmConfig& config) {
  return config.kernel == kCooperative && needs_scaling(device.capabilities(), gemm);
}

// Groups along M do not share tiles. See tile_scheduler.glsl.
int64_t count_tiles_of_batch(const Gemm& gemm, const GemmConfig& config) {
  const int64_t m = gemm.out.m();
  const int64_t row_tiles = gemm.has_grouping(Grouping::Kind::kOffsetsAlongM)
                                ? m / config.tile_m + gemm.b.view.sizes[0] + 1
                                : divide_up(m, config.tile_m);
  return row_tiles * divide_up(gemm.out.n(), config.tile_n);
}

// Returns the number of workgroups. With split-K, `out` has a batch for each split of each batch.
int64_t bind_tiled_gemm(Device& device, Launch& launch, const Gemm& gemm, const GemmConfig& config,
                        const Output& out) {
  const bool scales = is_scaled(device, gemm, config);
  launch.label(label_of(gemm, config))
      .compute_in(scales ? DType::kFloat16 : gemm.dtype())
      .threads(config.threads)
      .define("TILE_M", config.tile_m)
      .define("TILE_N", config.tile_n)
      .define("TILE_K", config.tile_k)
      .define("SUBTILE_M", config.subtile_m)
      .define("SUBTILE_N", config.subtile_n)
      .define("OVERLAPS_LOADS", overlaps_loads(device))
      .define("IS_PIPELINED", config.is_pipelined);
  if (config.kernel == kFma) launch.define("ARITHMETIC", static_cast<int64_t>(config.arithmetic));
  if (config.kernel == kSkinny) bind_fragment_layouts(device, launch, gemm.dtype());
  if (config.kernel == kCooperative || config.kernel == kSkinny) {
    const gpu::MatrixShape shape = mma_shape_of(device.capabilities(), gemm).value();
    launch.use_subgroups()
        .define("K_SLICES", config.k_slices)
        .define("IS_BF16X3", gemm.dtype() == DType::kFloat32)
        .define("IS_SCALED", scales)
        .define("STAGING", static_cast<int64_t>(config.staging))
        .define("FRAGMENT_M", shape.m)
        .define("FRAGMENT_N", shape.n)
        .define("FRAGMENT_K", shape.k);
  }
  if (config.kernel == kSkinny && dequantizes_pairs(device.capabilities(), gemm)) {
    launch.define("DEQUANTIZES_PAIRS", 1);
  }
  // Each thread of a tile has a row of its own, so its loads are not coalesced, and should be few.
  const bool has_wide_units = config.kernel == kCooperative && device.quirks().rematerializes;
  bind_operands(device, launch, gemm, {pack_of(gemm, config), has_wide_units ? 16 : 4});
  bind_output(launch, out, output_width(config.kernel, out));
  const int64_t tiles = count_tiles_of_batch(gemm, config);
  launch.set_index("k", gemm.k)
      .set_index("k_per_split", config.k_per_split(gemm.k))
      .set_divisor("split_k", config.split_k)
      .set_divisor("tiles", tiles)
      .arithmetic(2 * gemm.out.view.count() * gemm.k_per_batch() /
                  (config.kernel == kFma ? 1 : gpu::kMatrixUnitSpeedup));
  return tiles * out.batches();
}

// Calls `use` with the bound launch, its number of workgroups, its split-K reduction and its
// scaling.
template <class Use>
auto with_launch(Device& device, const Gemm& given, const GemmConfig& config, Use use) {
  const bool is_gemv = config.kernel == kGemv;
  const std::optional<Gemm> swapped = is_gemv ? transposed_for_gemv(given) : std::nullopt;
  const Gemm& gemm = swapped ? *swapped : given;
  const SplitKReduction reduction(device, gemm.out, config.split_k);
  Launch launch(device, shader_of(config.kernel));
  const auto bind = is_gemv ? bind_gemv : bind_tiled_gemm;
  const int64_t groups = bind(device, launch, gemm, config, reduction.partials());
  std::optional<RowScaling> scaling;
  if (is_scaled(device, gemm, config)) scaling.emplace(device, gemm, config).bind(launch);
  return use(launch, groups, reduction, scaling);
}

}  // namespace

std::string describe(const GemmConfig& config) {
  constexpr std::array kNames{"vectors", "fma", "cooperative", "direct"};
  constexpr std::array kArithmetics{"", " mixed", " dot", " float16 sums", " int8 dot"};
  return concat(kNames[static_cast<size_t>(config.kernel)],
                kArithmetics[static_cast<size_t>(config.arithmetic)], ' ', config.tile_m, 'x',
                config.tile_n, 'x', config.tile_k,
                config.split_k > 1 ? concat(" in ", config.split_k, " splits") : "");
}

int64_t pack_of(const Gemm& gemm, const GemmConfig& config) {
  if (!gemm.b.quantization || gemm.b.is_transposed) return WeightFormat::kMinPack;
  const int64_t pack = gemm.b.quantization->format->max_pack();
  const bool is_shared_out =
      config.tile_k >= pack && config.tile_n * config.tile_k >= pack * config.threads;
  return config.kernel == kSkinny || is_shared_out ? pack : WeightFormat::kMinPack;
}

// The size of a pack decides how K is permuted. See quantized/weights.glsl.
bool sum_alike(const Gemm& gemm, const GemmConfig& one, const GemmConfig& other) {
  return one.kernel == other.kernel && one.arithmetic == other.arithmetic && one.k_slices == 1 &&
         other.k_slices == 1 && one.split_k == other.split_k &&
         (one.split_k == 1 || one.k_per_split(gemm.k) == other.k_per_split(gemm.k)) &&
         pack_of(gemm, one) == pack_of(gemm, other);
}

void launch_gemm(Device& device, const Gemm& gemm, const GemmConfig& config) {
  with_launch(device, gemm, config,
              [&](Launch& launch, int64_t groups, const SplitKReduction& reduction,
                  const std::optional<RowScaling>& scaling) {
                if (scaling) scaling->prepare();
                launch.run_groups(groups);
                reduction.reduce();
              });
}

gpu::Resources resources_of(Device& device, const Gemm& gemm, const GemmConfig& config) {
  return with_launch(device, gemm, config, [](Launch& launch, int64_t groups, const auto&...) {
    return launch.resources(groups);
  });
}

std::optional<gpu::Resources> resources_if_compiled(Device& device, const Gemm& gemm,
                                                    const GemmConfig& config) {
  return with_launch(device, gemm, config, [](Launch& launch, int64_t groups, const auto&...) {
    return launch.resources_if_compiled(groups);
  });
}

std::optional<gpu::MatrixShape> mma_shape_of(const gpu::Capabilities& capabilities,
                                             const Gemm& gemm) {
  if (gemm.is_int8()) return capabilities.int8_matrices ? capabilities.int8_matrix : std::nullopt;
  if (gemm.allows_bf16x3) return capabilities.matrix_shape(DType::kBFloat16);
  return capabilities.matrix_shape(needs_scaling(capabilities, gemm) ? DType::kFloat16
                                                                     : gemm.dtype());
}

}  // namespace pumice::ops
