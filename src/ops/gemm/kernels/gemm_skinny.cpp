#include "ops/gemm/kernels/gemm_skinny.h"

#include "gpu/device/budget.h"
#include "ops/core/matrix_units/fragment_layout.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/tuning/footprint.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMinTileM = 8;
constexpr int64_t kMaxM = 32;
constexpr int64_t kMaxKSlices = 16;

// With a smaller K, the sliced-K reduction takes longer than the multiplication.
constexpr int64_t kMinPreferredK = 512;

// Split-K costs a second dispatch, so each split must have at least this many k-tiles.
constexpr int64_t kMinKTilesPerSplit = 4;

struct Tuning {
  int64_t fragments;           // weight fragments that share each load of the inputs
  int64_t steps;               // steps along K whose loads are in flight at once
  int64_t subgroups_per_unit;  // sliced K, then split-K, grow to give a compute unit this many
};

// A larger M loads more inputs, so more weight fragments should share them. Dequantization needs
// the registers that a second step would take.
constexpr Tuning kSmallM{1, 2, 24};
constexpr Tuning kLargeM{2, 2, 12};
constexpr Tuning kLargeMInt8{2, 1, 12};
constexpr Tuning kSmallMInt4{2, 1, 24};
constexpr Tuning kLargeMInt4{4, 1, 6};
constexpr std::array kTunings{kSmallM, kLargeM, kLargeMInt8, kSmallMInt4, kLargeMInt4};

// A software device emulates the matrix units, and needs minutes to compile a shader of many MMAs.
constexpr Tuning kEmulated{1, 1, 4};
constexpr int64_t kMaxEmulatedM = 16;

bool is_software(const Device& device) {
  return device.info().kind == gpu::DeviceKind::kSoftware || device.quirks().is_software;
}

// What a weight counts for in a load of 128 bits.
int64_t weight_bits(const Gemm& gemm) {
  return gemm.b.quantization ? 128 / gemm.b.quantization->format->max_pack() : 16;
}

Tuning default_tuning(const Device& device, const Gemm& gemm) {
  if (is_software(device)) return kEmulated;
  const bool is_small_m = gemm.out.m() <= kMinTileM;
  if (weight_bits(gemm) == 4) return is_small_m ? kSmallMInt4 : kLargeMInt4;
  if (is_small_m) return kSmallM;
  return weight_bits(gemm) == 8 ? kLargeMInt8 : kLargeM;
}

bool can_run(Device& device, const Gemm& gemm) {
  const DType dtype = gemm.dtype();
  const std::optional<gpu::MatrixShape> fragment = device.capabilities().matrix_shape(dtype);
  const int64_t max_m = is_software(device) ? kMaxEmulatedM : kMaxM;
  if (!fragment || gemm.has_im2col() || gemm.out.m() > max_m || gemm.k == 0 ||
      !has_whole_vectors(gemm.a.view, 2) || choose_load_mode(gemm.b) != LoadMode::kVectorAlongK ||
      (gemm.b.quantization && gemm.b.quantization->is_ragged())) {
    return false;
  }
  const std::optional<FragmentLayout> weights = find_fragment_layout(device, dtype);
  const std::optional<FragmentLayout> inputs = find_b_fragment_layout(device, dtype);
  return weights && inputs && fragment->k <= weights->threads_per_row * max_vector_width(dtype) &&
         (inputs->threads_per_row == 1 || (inputs->threads_per_row == weights->threads_per_row &&
                                           inputs->vector_width == weights->vector_width));
}

GemmConfig config_of(Device& device, const Gemm& gemm, const Tuning& tuning) {
  const gpu::Capabilities& capabilities = device.capabilities();
  const gpu::MatrixShape fragment = capabilities.matrix_shape(gemm.dtype()).value();
  const int64_t team = find_fragment_layout(device, gemm.dtype()).value().threads_per_row;
  const int64_t slice_k = tuning.steps * team * 128 / weight_bits(gemm);
  GemmConfig config{.kernel = GemmKernel::kSkinny,
                    .tile_m = std::max(power_of_two_from(gemm.out.m()), kMinTileM),
                    .tile_n = tuning.fragments * fragment.m};

  const int64_t slice_bytes =
      std::min(config.tile_m, fragment.n) * config.tile_n * bytes_of(DType::kFloat32);
  const int64_t shared_bytes = capabilities.shared_bytes - table_bytes_of(gemm);
  const int64_t to_fill = power_of_two_from(divide_up(
      tuning.subgroups_per_unit * capabilities.compute_units, config.count_tiles(gemm.out)));
  config.k_slices = power_of_two_within(
      std::min({to_fill, kMaxKSlices, capabilities.threads / capabilities.subgroup_size,
                shared_bytes / slice_bytes, divide_up(gemm.k, slice_k)}));
  config.threads = config.k_slices * capabilities.subgroup_size;
  config.tile_k = config.k_slices * slice_k;
  const int64_t k_tiles = divide_up(gemm.k, config.tile_k);
  return config.with_split_k(gemm.k,
                             std::min(to_fill / config.k_slices, k_tiles / kMinKTilesPerSplit));
}

bool fits(const Device& device, const Gemm& gemm, const GemmConfig& config) {
  return is_software(device) ||
         skinny_registers_of(gemm, config) <= gpu::Budget(device).registers();
}

}  // namespace

std::vector<GemmConfig> list_skinny_configs(Device& device, const Gemm& gemm) {
  if (!can_run(device, gemm)) return {};
  std::vector<GemmConfig> all{config_of(device, gemm, default_tuning(device, gemm))};
  if (is_software(device)) return all;
  for (const Tuning& tuning : kTunings) {
    const GemmConfig config = config_of(device, gemm, tuning);
    if (std::ranges::count(all, config) == 0) all.push_back(config);
  }
  std::erase_if(all, [&](const GemmConfig& config) { return !fits(device, gemm, config); });
  return all;
}

std::optional<GemmConfig> find_preferred_skinny_config(Device& device, const Gemm& gemm) {
  if (gemm.k < kMinPreferredK || !can_run(device, gemm)) return std::nullopt;
  const GemmConfig config = config_of(device, gemm, default_tuning(device, gemm));
  if (!fits(device, gemm, config)) return std::nullopt;
  const int64_t groups = config.count_tiles(gemm.out) * config.split_k;
  return 2 * groups >= device.capabilities().compute_units ? std::optional(config) : std::nullopt;
}

bool dequantizes_pairs(const gpu::Capabilities& capabilities, const Gemm& gemm) {
  const std::optional<Quantization>& quantization = gemm.b.quantization;
  return quantization && quantization->format->name == "int4" && capabilities.float16 &&
         gemm.dtype() == DType::kFloat16 && quantization->scales[0].dtype == DType::kFloat16;
}

void bind_fragment_layouts(Device& device, Launch& launch, DType dtype) {
  const FragmentLayout weights = find_fragment_layout(device, dtype).value();
  const FragmentLayout inputs = find_b_fragment_layout(device, dtype).value();
  launch.define("TEAM", weights.threads_per_row)
      .define("TEAM_VECTOR_WIDTH", weights.vector_width)
      .define("INPUT_TEAM", inputs.threads_per_row)
      .define_list("INPUT_ORDER", inputs.order);
}

}  // namespace pumice::ops
