#include "ops/gemm/tuning/heuristic.h"

#include "gpu/device/budget.h"
#include "ops/gemm/kernels/gemm_skinny.h"
#include "ops/gemm/kernels/gemv.h"
#include "ops/gemm/scaling/scaling.h"
#include "ops/gemm/tuning/cost_model.h"
#include "ops/gemm/tuning/footprint.h"
#include "ops/gemm/tuning/tile_table.h"

namespace pumice::ops {
namespace {

using gpu::Capabilities;

// A thread that keeps this many bytes in registers may spill.
constexpr int64_t kHighPressureBytes = 768;

// The partial results of shorter splits would take more memory than the operands.
constexpr int64_t kMinKPerSplit = 32;

// With so short a K, a GEMM is mostly its epilogue, whose waits for memory only many threads hide.
constexpr int64_t kMaxLowRank = 32;
constexpr int64_t kMaxLowRankSubtile = 16;

bool has_high_register_pressure(const Gemm& gemm, const GemmConfig& config) {
  return tile_register_bytes_of(gemm.dtype(), config) >= kHighPressureBytes * config.threads;
}

// Lists how the FMA kernel may multiply, the likeliest to be fast first.
std::vector<FmaArithmetic> list_arithmetics(Device& device, const Gemm& gemm) {
  using enum FmaArithmetic;
  if (gemm.is_int8() && device.has(gpu::Tier::kInt8Dot)) return {kInt8Dot};
  if (gemm.dtype() == DType::kBFloat16) return {kWidened, kMixed};
  if (gemm.dtype() != DType::kFloat16 || !device.has(gpu::Tier::kFloat16)) return {kWidened};
  // Dot products are as fast as float16 sums, and more precise.
  if (device.has(gpu::Tier::kFloat16Dot)) return {kDot};
  std::vector<FmaArithmetic> all{kWidened};
  if (device.capabilities().float16_denormals) {
    all.insert(device.quirks().widens_for_free ? all.begin() : all.end(), kMixed);
  }
  if (gemm.allows_float16_sums && device.quirks().has_packed_float16) {
    all.insert(all.begin(), kFloat16Sums);
  }
  return all;
}

// Returns each tile without split-K, and with the splits that give a compute unit a few workgroups.
std::vector<GemmConfig> with_splits(const Capabilities& capabilities, const Gemm& gemm,
                                    const std::vector<GemmConfig>& tiles) {
  std::vector<GemmConfig> all;
  for (const GemmConfig& tile : tiles) {
    all.push_back(tile);
    if (gemm.grouping) continue;
    for (const int64_t groups_per_unit : {1, 2, 3, 4, 8}) {
      const int64_t groups = groups_per_unit * capabilities.compute_units;
      const GemmConfig split = tile.with_split_k(
          gemm.k, std::min(groups / tile.count_tiles(gemm.out), divide_up(gemm.k, kMinKPerSplit)));
      if (split != all.back()) all.push_back(split);
    }
  }
  return all;
}

std::vector<GemmConfig> rank_by_cost(const Capabilities& capabilities, const Gemm& gemm,
                                     std::vector<GemmConfig> all) {
  std::vector<std::pair<double, GemmConfig>> estimated;
  estimated.reserve(all.size());
  for (const GemmConfig& config : all) {
    estimated.emplace_back(estimate_time(capabilities, gemm, config), config);
  }
  std::ranges::stable_sort(estimated, {}, [](const auto& one) { return one.first; });
  std::ranges::transform(estimated, all.begin(), [](const auto& one) { return one.second; });
  return all;
}

// A software device takes seconds to compile each config and gains little from any, so it keeps to
// a few simple ones.
bool is_quick_to_compile(const Device& device, const Gemm& gemm, const GemmConfig& config) {
  constexpr int64_t kMaxScaledSubtile = 16;
  if (needs_scaling(device.capabilities(), gemm) && config.subtile_m > kMaxScaledSubtile)
    return false;
  return config.tile_m == config.tile_n && config.k_slices == 1 &&
         !has_high_register_pressure(gemm, config);
}

// NVIDIA's driver spills to shared memory first, which costs about what pipelining gains, but
// for a convolution, which gains more.
bool has_enough_registers(const Device& device, const Gemm& gemm, const GemmConfig& config,
                          const gpu::Resources& needed) {
  const int64_t declared = shared_bytes_of(device.capabilities(), gemm, config);
  return !needed.spills &&
         (!config.is_pipelined || gemm.has_im2col() || needed.shared_bytes <= declared);
}

// Whether a GEMV of quantized weights would do better on the matrix units.
bool is_bound_by_arithmetic(const Capabilities& capabilities, const Gemm& gemm) {
  return gemm.b.quantization && (gemm.out.m() > 2 || dequantizes_pairs(capabilities, gemm));
}

enum class Patience : uint8_t { kNone, kWaitsForCompiler };

// Takes `best` on trust while it compiles. So if it spills, what replaces it must give the same
// bits.
GemmChoice avoid_spills(Device& device, const Gemm& gemm, const GemmConfig& best,
                        const std::vector<GemmConfig>& tiles) {
  std::vector<GemmConfig> alike;
  for (GemmConfig tile : tiles) {
    tile.split_k = best.split_k;
    if (tile != best && sum_alike(gemm, tile, best)) alike.push_back(tile);
  }
  alike = rank_by_cost(device.capabilities(), gemm, alike);
  alike.insert(alike.begin(), best);
  for (const GemmConfig& config : alike) {
    if (!has_high_register_pressure(gemm, config)) return {config};
    const std::optional<gpu::Resources> needed = resources_if_compiled(device, gemm, config);
    if (!needed) return {config, /*is_final=*/false};
    if (has_enough_registers(device, gemm, config, *needed)) return {config};
  }
  return {best};
}

std::optional<GemmChoice> find_best(Device& device, const Gemm& gemm,
                                    const std::vector<GemmConfig>& tiles, Patience patience) {
  const Capabilities& capabilities = device.capabilities();
  const bool is_software = device.info().kind == gpu::DeviceKind::kSoftware;
  for (const GemmConfig& config :
       rank_by_cost(capabilities, gemm, with_splits(capabilities, gemm, tiles))) {
    if (is_software && !is_quick_to_compile(device, gemm, config)) continue;
    if (!has_high_register_pressure(gemm, config)) return {{config}};
    if (patience == Patience::kNone) return avoid_spills(device, gemm, config, tiles);
    if (has_enough_registers(device, gemm, config, resources_of(device, gemm, config))) {
      return {{config}};
    }
  }
  return std::nullopt;
}

GemmChoice choose_fma(Device& device, const Gemm& gemm, Patience patience) {
  std::vector<GemmConfig> tiles =
      list_fma_tiles(device, gemm, list_arithmetics(device, gemm).front());
  const auto is_large = [](const GemmConfig& tile) {
    return tile.subtile_m * tile.subtile_n > kMaxLowRankSubtile;
  };
  if (gemm.k <= kMaxLowRank && !std::ranges::all_of(tiles, is_large))
    std::erase_if(tiles, is_large);
  return find_best(device, gemm, tiles, patience).value_or(GemmChoice{tiles.back()});
}

GemmChoice choose(Device& device, const Gemm& gemm, Patience patience) {
  // Only the tiled kernels know of groups.
  const bool is_gemv = !gemm.grouping && prefers_gemv(device.capabilities(), gemm);
  if (!gemm.grouping && (!is_gemv || is_bound_by_arithmetic(device.capabilities(), gemm))) {
    if (const std::optional<GemmConfig> skinny = find_preferred_skinny_config(device, gemm)) {
      return {*skinny};
    }
  }
  if (is_gemv) return {list_gemv_configs(device, gemm).front()};
  if (needs_scaling(device.capabilities(), gemm) &&
      !is_worth_scaling(device.capabilities(), gemm)) {
    return choose_fma(device, gemm, patience);
  }
  const std::optional<GemmChoice> on_matrix_units =
      find_best(device, gemm, list_cooperative_tiles(device, gemm), patience);
  return on_matrix_units ? *on_matrix_units : choose_fma(device, gemm, patience);
}

}  // namespace

GemmConfig choose_gemm_config(Device& device, const Gemm& gemm) {
  return choose(device, gemm, Patience::kWaitsForCompiler).config;
}

GemmChoice choose_gemm_config_at_once(Device& device, const Gemm& gemm) {
  return choose(device, gemm, Patience::kNone);
}

GemmConfig choose_fma_config(Device& device, const Gemm& gemm) {
  return choose_fma(device, gemm, Patience::kWaitsForCompiler).config;
}

std::vector<GemmConfig> list_gemm_configs(Device& device, const Gemm& gemm) {
  const Capabilities& capabilities = device.capabilities();
  std::vector<GemmConfig> tiles = list_cooperative_tiles(device, gemm);
  if (tiles.empty() || !capabilities.matrix_shape(gemm.dtype())) {
    for (const FmaArithmetic arithmetic : list_arithmetics(device, gemm)) {
      std::ranges::copy(list_fma_tiles(device, gemm, arithmetic), std::back_inserter(tiles));
    }
  }
  std::vector<GemmConfig> all =
      rank_by_cost(capabilities, gemm, with_splits(capabilities, gemm, tiles));
  const std::vector<GemmConfig> skinny = list_skinny_configs(device, gemm);
  all.insert(all.begin(), skinny.begin(), skinny.end());
  if (can_use_gemv(gemm)) {
    const std::vector<GemmConfig> gemv = list_gemv_configs(device, gemm);
    all.insert(all.begin(), gemv.begin(), gemv.end());
  }
  return all;
}

}  // namespace pumice::ops
