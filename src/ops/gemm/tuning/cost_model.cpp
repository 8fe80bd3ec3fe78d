#include "ops/gemm/tuning/cost_model.h"

#include <cmath>

#include "ops/gemm/operands/operand.h"
#include "ops/gemm/tuning/footprint.h"

namespace pumice::ops {
namespace {

// These costs were fitted on one NVIDIA H200, to the times of every config on some eighty GEMMs.
// Only their ratios affect the ranking. Whether those ratios hold on other GPUs has not been
// measured. Most are nanoseconds of one compute unit.
struct KernelCosts {
  double multiply_add;
  double shared_byte;  // for each byte read from shared memory
};
constexpr KernelCosts kFmaCosts{0.0045, 0.0007};
constexpr KernelCosts kMatrixUnitCosts{0.00012, 0.0074};
constexpr double kLoadedByte = 0.0049;
constexpr double kStoredAccumulator = 0.106;
constexpr double kLoadLatency = 420;  // from global memory
constexpr double kSplitKDispatch = 4950;
constexpr double kSplitKPartial = 0.105;
constexpr double kPipelineGain = 0.95;

// A shorter load costs as much as a whole cache line.
constexpr int64_t kCacheLineBytes = 128;

// These limit occupancy: the number of workgroups that a compute unit runs at once.
constexpr int64_t kRegisterFileBytes = 256 * kKiB;
constexpr int64_t kOtherRegisterBytes = 256;  // for each thread, besides its tiles
constexpr int64_t kMaxOccupancy = 8;

int64_t loaded_bytes(const GemmOperand& operand, int64_t mn, int64_t k, int64_t element_bytes) {
  const LoadMode load_mode = choose_load_mode(operand);
  if (load_mode == LoadMode::kVectorAlongMN || load_mode == LoadMode::kScalarAlongMN)
    std::swap(mn, k);
  return mn * std::max(k * element_bytes, kCacheLineBytes);
}

double time_per_k_tile(const Gemm& gemm, const GemmConfig& config) {
  const bool is_fma = config.kernel == GemmKernel::kFma;
  const KernelCosts& costs = is_fma ? kFmaCosts : kMatrixUnitCosts;
  const DType dtype = gemm.dtype();
  const int64_t bytes = bytes_of(dtype);
  const int64_t multiply_adds = config.tile_m * config.tile_n * config.tile_k;
  const int64_t passes = !is_fma && dtype == DType::kFloat32 ? 3 : 1;
  const bool is_widened = is_fma && config.arithmetic == FmaArithmetic::kWidened;
  // int8 has twice the rate of float16 on matrix units, and of float32 FMAs by dot products.
  const int64_t at_once =
      config.arithmetic >= FmaArithmetic::kDot || (!is_fma && gemm.is_int8()) ? 2 : 1;
  const int64_t instructions = multiply_adds * passes / at_once;
  const int64_t shared = (multiply_adds / config.subtile_m + multiply_adds / config.subtile_n) *
                         (is_widened ? bytes_of(computed_as(dtype)) : bytes);
  const int64_t loaded =
      loaded_bytes(gemm.a, std::min(config.tile_m, gemm.out.m()), config.tile_k, bytes) +
      loaded_bytes(gemm.b, std::min(config.tile_n, gemm.out.n()), config.tile_k, bytes);
  const double time = static_cast<double>(instructions) * costs.multiply_add +
                      static_cast<double>(shared) * costs.shared_byte +
                      static_cast<double>(loaded) * kLoadedByte;
  return config.is_pipelined ? time * kPipelineGain : time;
}

int64_t occupancy_of(const gpu::Capabilities& capabilities, const Gemm& gemm,
                     const GemmConfig& config) {
  const int64_t shared = std::max<int64_t>(shared_bytes_of(capabilities, gemm, config), 1);
  const int64_t registers =
      tile_register_bytes_of(gemm.dtype(), config) + config.threads * kOtherRegisterBytes;
  return std::clamp<int64_t>(
      std::min(2 * capabilities.shared_bytes / shared, kRegisterFileBytes / registers), 1,
      kMaxOccupancy);
}

// With groups along M, each leaves its last tile half empty on average.
int64_t expected_tiles(const Gemm& gemm, const GemmConfig& config) {
  if (!gemm.has_grouping(Grouping::Kind::kOffsetsAlongM)) return config.count_tiles(gemm.out);
  const int64_t groups = gemm.b.view.sizes[0];
  return std::max(groups, gemm.out.m() / config.tile_m + groups / 2) *
         divide_up(gemm.out.n(), config.tile_n);
}

}  // namespace

// A compute unit is bound by throughput or by load latency. hypot is a smooth maximum of the two.
double estimate_time(const gpu::Capabilities& capabilities, const Gemm& gemm,
                     const GemmConfig& config) {
  const int64_t units = capabilities.compute_units;
  const int64_t groups = divide_up(expected_tiles(gemm, config) * config.split_k, units);
  const int64_t waves = divide_up(groups, occupancy_of(capabilities, gemm, config));
  const auto k_tiles =
      static_cast<double>(divide_up(config.k_per_split(gemm.k_per_batch()), config.tile_k));
  const double storing =
      static_cast<double>(config.tile_m * config.tile_n * config.k_slices) * kStoredAccumulator;
  const double busy =
      static_cast<double>(groups) * (k_tiles * time_per_k_tile(gemm, config) + storing);
  const double waiting = static_cast<double>(waves) * ((k_tiles + 1) * kLoadLatency + storing);
  const double time = std::hypot(busy, waiting);
  if (config.split_k == 1) return time;
  const auto partials = static_cast<double>(gemm.out.view.count() * config.split_k);
  return time + kSplitKDispatch + partials * kSplitKPartial / static_cast<double>(units);
}

}  // namespace pumice::ops
