#include "ops/gemm/estimate.h"

#include <cmath>

#include "ops/gemm/factor.h"

namespace pumice::ops {
namespace {

// These were fitted to the times of every tiling on some eighty products. Only their ratios matter,
// and those differ far less between GPUs than the times do. Most are for one compute unit.
struct KernelCosts {
  double multiply_add;
  double shared_byte;  // read
};
constexpr KernelCosts kFmaCosts{0.0045, 0.0007};
constexpr KernelCosts kMatrixUnitCosts{0.00012, 0.0074};
constexpr double kFetchedByte = 0.0049;
constexpr double kStoredSum = 0.106;
constexpr double kLatency = 420;  // of a fetch
constexpr double kSecondDispatch = 4950;
constexpr double kSplitSum = 0.105;
constexpr double kPipelineGain = 0.95;

// A fetch costs as much as a whole line of the cache.
constexpr int64_t kCacheLineBytes = 128;

// What limits the workgroups that a compute unit runs at once.
constexpr int64_t kRegisterBytesOfUnit = 256 * kKiB;
constexpr int64_t kOtherRegisterBytes = 256;  // of a thread
constexpr int64_t kMaxResident = 8;

int64_t fetched_bytes(const Factor& factor, int64_t lines, int64_t depth, int64_t element_bytes) {
  const Fetch fetch = choose_fetch(factor);
  if (fetch == Fetch::kRunsAlongLines || fetch == Fetch::kGatherAcrossLines)
    std::swap(lines, depth);
  return lines * std::max(depth * element_bytes, kCacheLineBytes);
}

double time_of_turn(const Product& product, const Tiling& tiling) {
  const bool is_fma = tiling.kernel == MatrixKernel::kFma;
  const KernelCosts& costs = is_fma ? kFmaCosts : kMatrixUnitCosts;
  const DType dtype = product.dtype();
  const int64_t bytes = bytes_of(dtype);
  const int64_t products = tiling.rows * tiling.columns * tiling.depth;
  const int64_t passes = !is_fma && dtype == DType::kFloat32 ? 3 : 1;
  const int64_t shared = (products / tiling.part_rows + products / tiling.part_columns) *
                         (is_fma ? bytes_of(computed_as(dtype)) : bytes);
  const int64_t fetched =
      fetched_bytes(product.a, std::min(tiling.rows, product.out.rows()), tiling.depth, bytes) +
      fetched_bytes(product.b, std::min(tiling.columns, product.out.columns()), tiling.depth,
                    bytes);
  const double time = static_cast<double>(products * passes) * costs.multiply_add +
                      static_cast<double>(shared) * costs.shared_byte +
                      static_cast<double>(fetched) * kFetchedByte;
  return tiling.is_pipelined ? time * kPipelineGain : time;
}

int64_t count_resident(const gpu::Capabilities& capabilities, DType dtype, const Tiling& tiling) {
  const int64_t shared = std::max<int64_t>(shared_bytes_of(capabilities, dtype, tiling), 1);
  const int64_t registers = register_bytes_of(dtype, tiling) + tiling.threads * kOtherRegisterBytes;
  return std::clamp<int64_t>(
      std::min(2 * capabilities.shared_bytes / shared, kRegisterBytesOfUnit / registers), 1,
      kMaxResident);
}

}  // namespace

int64_t register_bytes_of(DType dtype, const Tiling& tiling) {
  return tiling.rows * tiling.columns * tiling.layers * bytes_of(computed_as(dtype)) +
         (tiling.rows + tiling.columns) * tiling.depth * bytes_of(dtype);
}

// A unit is either kept busy by its workgroups, or waits with them for their fetches.
double estimate_time(const gpu::Capabilities& capabilities, const Product& product,
                     const Tiling& tiling) {
  const int64_t units = capabilities.compute_units;
  const int64_t groups = divide_up(tiling.count_tiles(product.out) * tiling.splits, units);
  const int64_t rounds = divide_up(groups, count_resident(capabilities, product.dtype(), tiling));
  const auto turns =
      static_cast<double>(divide_up(tiling.split_depth(product.depth), tiling.depth));
  const double storing =
      static_cast<double>(tiling.rows * tiling.columns * tiling.layers) * kStoredSum;
  const double busy =
      static_cast<double>(groups) * (turns * time_of_turn(product, tiling) + storing);
  const double waiting = static_cast<double>(rounds) * ((turns + 1) * kLatency + storing);
  const double time = std::hypot(busy, waiting);
  if (tiling.splits == 1) return time;
  const auto parts = static_cast<double>(product.out.view.count() * tiling.splits);
  return time + kSecondDispatch + parts * kSplitSum / static_cast<double>(units);
}

}  // namespace pumice::ops
