#include "ops/gemm/tuning/heuristic.h"

#include "ops/gemm/kernels/gemm_skinny.h"
#include "ops/gemm/kernels/gemv.h"
#include "ops/gemm/tuning/cost_model.h"
#include "ops/gemm/tuning/tile_table.h"

namespace pumice::ops {
namespace {

using enum GemmKernel;
using gpu::Capabilities;

// A thread that keeps this many bytes in registers may spill.
constexpr int64_t kHighPressureBytes = 768;

bool has_high_register_pressure(const Gemm& gemm, const GemmConfig& config) {
  return register_bytes_of(gemm.dtype(), config) >= kHighPressureBytes * config.threads;
}

// Adds each tile without split-K, and with the splits that give a compute unit a few workgroups.
void add_configs(const Capabilities& capabilities, const Gemm& gemm, GemmKernel kernel,
                 std::vector<GemmConfig>& all) {
  for (const GemmConfig& tile : list_tile_configs(capabilities, gemm, kernel)) {
    all.push_back(tile);
    for (const int64_t groups_per_unit : {1, 2, 3, 4, 8}) {
      const int64_t groups = groups_per_unit * capabilities.compute_units;
      const GemmConfig split = tile.with_split_k(gemm.k, groups / tile.count_tiles(gemm.out));
      if (split != all.back()) all.push_back(split);
    }
  }
}

std::vector<GemmConfig> rank_by_cost(const Capabilities& capabilities, const Gemm& gemm,
                                     std::initializer_list<GemmKernel> kernels) {
  std::vector<GemmConfig> all;
  for (const GemmKernel kernel : kernels) add_configs(capabilities, gemm, kernel, all);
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
bool is_quick_to_compile(const Gemm& gemm, const GemmConfig& config) {
  return config.tile_m == config.tile_n && config.k_slices == 1 &&
         !has_high_register_pressure(gemm, config);
}

// NVIDIA's driver spills to shared memory first, which costs about what pipelining gains.
bool has_enough_registers(Device& device, const Gemm& gemm, const GemmConfig& config) {
  if (!has_high_register_pressure(gemm, config)) return true;
  const gpu::Resources needed = resources_of(device, gemm, config);
  const int64_t declared = shared_bytes_of(device.capabilities(), gemm.dtype(), config);
  return !needed.spills && (!config.is_pipelined || needed.shared_bytes <= declared);
}

// int4 weights that are dequantized two at a time make the matrix units worthwhile even for M = 1.
bool dequantizes_pairs(const Capabilities& capabilities, const Gemm& gemm) {
  return gemm.quantization && gemm.quantization->bits == 4 && gemm.dtype() == DType::kFloat16 &&
         capabilities.float16;
}

std::optional<GemmConfig> find_best(Device& device, const Gemm& gemm, GemmKernel kernel) {
  const bool is_software = device.info().kind == gpu::DeviceKind::kSoftware;
  for (const GemmConfig& config : rank_by_cost(device.capabilities(), gemm, {kernel})) {
    if (is_software ? is_quick_to_compile(gemm, config)
                    : has_enough_registers(device, gemm, config)) {
      return config;
    }
  }
  return std::nullopt;
}

}  // namespace

GemmConfig choose_gemm_config(Device& device, const Gemm& gemm) {
  const bool is_gemv = prefers_gemv(device.capabilities(), gemm);
  if (!is_gemv || dequantizes_pairs(device.capabilities(), gemm)) {
    if (const std::optional<GemmConfig> skinny = find_preferred_skinny_config(device, gemm)) {
      return *skinny;
    }
  }
  if (is_gemv) return list_gemv_configs(device.capabilities(), gemm).front();
  const std::optional<GemmConfig> on_matrix_units = find_best(device, gemm, kCooperative);
  return on_matrix_units ? *on_matrix_units : choose_fma_config(device, gemm);
}

GemmConfig choose_fma_config(Device& device, const Gemm& gemm) {
  return find_best(device, gemm, kFma).value();
}

std::vector<GemmConfig> list_gemm_configs(Device& device, const Gemm& gemm) {
  const Capabilities& capabilities = device.capabilities();
  std::vector<GemmConfig> all = rank_by_cost(capabilities, gemm, {kCooperative});
  if (all.empty() || gemm.dtype() == DType::kFloat32) {
    all = rank_by_cost(capabilities, gemm, {kCooperative, kFma});
  }
  const std::vector<GemmConfig> skinny = list_skinny_configs(device, gemm);
  all.insert(all.begin(), skinny.begin(), skinny.end());
  if (can_use_gemv(gemm)) {
    const std::vector<GemmConfig> gemv = list_gemv_configs(capabilities, gemm);
    all.insert(all.begin(), gemv.begin(), gemv.end());
  }
  return all;
}

}  // namespace pumice::ops
